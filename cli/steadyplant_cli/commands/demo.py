def command() -> None:
    """Train, certify and simulate a model of a simulated plant, through a service started for the purpose."""
    from steadyplant_cli.demo import run

    run()
