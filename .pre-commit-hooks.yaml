- id: from-lambda
  name: picklable-transforms from-lambda
  description: Find lambdas and other code that DataLoader workers cannot receive.
  entry: picklable-transforms from-lambda
  language: python
  types_or: [python, jupyter]
# The same, from the project's own environment, so that pre-commit does not install torch again.
- id: from-lambda-system
  name: picklable-transforms from-lambda
  description: Find lambdas and other code that DataLoader workers cannot receive.
  entry: picklable-transforms from-lambda
  language: system
  types_or: [python, jupyter]
