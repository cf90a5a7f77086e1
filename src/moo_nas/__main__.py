"""`python -m moo_nas` is `moo-nas`."""

from moo_nas.cli import main

if __name__ == "__main__":
    main()
