"""Test hosts: containers with systemd and SSH, and the hardware that they pretend to hold."""
