from ultron.cli.main import main

main()
