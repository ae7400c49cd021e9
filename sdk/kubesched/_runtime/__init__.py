"""What stands between a host and a plugin's class: interfaces, parameters and exports."""
