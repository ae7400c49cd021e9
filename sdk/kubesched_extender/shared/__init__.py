"""What both the server and the plugin's process import."""
