from crowdcost.cli import main

main()
