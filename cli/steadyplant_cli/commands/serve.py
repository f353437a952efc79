from steadyplant_cli.service import DataDir, Embedded, Host, Port, configured


def command(
    host: Host = None, port: Port = None, data_dir: DataDir = None, embedded: Embedded = False
) -> None:
    """Migrate the store, then run the API and a worker."""
    with configured(embedded, host=host, port=port, data_dir=data_dir):
        from steadyplant_app.store.versions import migrate
        from steadyplant_worker.embedded import embedded_worker

        migrate()
        with embedded_worker():
            from steadyplant_app.server import listen, run_api

            run_api(listen())
