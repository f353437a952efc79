"""Importing this makes an interpreter ready to be forked for any job. It must leave no thread running."""

import gc

from steadyplant import verification
from steadyplant.identification import warm_up
from steadyplant_app.discovery import modules_of, resource_modules
from steadyplant_app.store.database import engine
from steadyplant_app.store.tables import Base

gc.disable()
resource_modules("tables")
modules_of("steadyplant_worker.tasks")
warm_up()
verification.warm_up()
Base.registry.configure()
engine()  # Loads the driver and opens no connection.
gc.freeze()  # Collections in a job then leave these pages shared.
gc.enable()
