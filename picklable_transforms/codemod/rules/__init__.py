"""A rule is made once for a project, and then asked for its findings in each file."""

from .closures import Closures
from .finding import Rule
from .generators import Generators
from .guard import Guard
from .handles import Handles
from .shadowing import Shadowing

RULES: list[type[Rule]] = [Closures, Shadowing, Handles, Guard, Generators]
