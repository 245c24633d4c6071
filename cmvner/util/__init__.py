"""What any program needs: the console, files, locks, signals and the hub."""
