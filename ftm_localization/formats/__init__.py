"""Between bytes and the model: tables, logs, bags, maps and messages."""
