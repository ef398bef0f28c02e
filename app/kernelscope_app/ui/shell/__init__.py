"""The main window, and the services that it lends to workspaces."""
