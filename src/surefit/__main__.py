import sys

if sys.argv[1:] == ["_worker"]:
    from surefit.launch.worker import main
else:
    from surefit.cli.main import main

main()
