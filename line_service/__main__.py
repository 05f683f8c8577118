from line_service.cli import main

main()
