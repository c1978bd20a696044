from visforage.cli.app import main

main()
