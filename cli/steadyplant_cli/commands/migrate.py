from steadyplant_cli.service import DataDir, configured


def command(data_dir: DataDir = None) -> None:
    """Make the store, or bring it up to this release."""
    with configured(data_dir=data_dir):
        from steadyplant_app.store.versions import migrate

        migrate()
    print("The store is up to date.")
