from ssdc.cli.main import run

run()
