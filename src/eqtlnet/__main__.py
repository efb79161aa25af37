from eqtlnet.cli.app import main

main()
