"""`python -m unitrace` runs the command."""

from unitrace._cli import main

if __name__ == "__main__":
    main()
