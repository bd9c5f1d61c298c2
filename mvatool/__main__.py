from mvatool.cli import main

main(prog_name="mvatool")
