import config

if config.IS_FLIPPED:

    def augment():
        return "flipped"

else:

    def augment():
        return "plain"
