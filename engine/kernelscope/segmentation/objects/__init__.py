"""Single objects, told apart within a class."""
