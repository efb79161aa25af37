from eqtlnet.cli.app import program

program()
