from steadyplant_cli.service import DataDir, Embedded, Host, Port, configured


def command(
    host: Host = None, port: Port = None, data_dir: DataDir = None, embedded: Embedded = False
) -> None:
    """Run the API alone, on a store that has been migrated."""
    with configured(embedded, host=host, port=port, data_dir=data_dir):
        from steadyplant_app.listener import listen
        from steadyplant_app.server import run_api
        from steadyplant_app.store.versions import require_current

        require_current()
        run_api(listen())
