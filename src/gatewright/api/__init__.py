"""The typed functions behind the commands. `gatewright` exports them, and imports each when it is first used."""
