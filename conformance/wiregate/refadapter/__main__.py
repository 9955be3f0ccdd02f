from wiregate.refadapter.adapter import main

main()
