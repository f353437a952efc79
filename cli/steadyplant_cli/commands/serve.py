from steadyplant_cli.service import DataDir, Embedded, Host, Port, SignInLink, configured


def command(
    host: Host = None,
    port: Port = None,
    data_dir: DataDir = None,
    sign_in_link: SignInLink = False,
    embedded: Embedded = False,
) -> None:
    """Migrate the store, then run the API and a worker."""
    with configured(embedded, host=host, port=port, data_dir=data_dir, sign_in_link=sign_in_link or None):
        from steadyplant_app.listener import listen
        from steadyplant_app.store.versions import migrate
        from steadyplant_worker.embedded import embedded_worker

        migrate()
        with listen() as listener, embedded_worker():
            from steadyplant_app.server import run_api  # Loads while the worker does.

            run_api(listener)
