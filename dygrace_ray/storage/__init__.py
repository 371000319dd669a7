"""Files on a disk or an object store: whole writes, ownership and locks."""
