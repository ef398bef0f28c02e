"""The main window and what its workspaces share."""
