"""The client. `companion.Companion` puts it together; `gate` and `key_cache` do no I/O."""
