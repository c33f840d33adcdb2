from spgrow.cli import main

main()
