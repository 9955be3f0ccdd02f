from wiregate.cli.main import main

main()
