"""A name for everything, an evaluation's `change`, PID certificates, and the files of datasets in pieces."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

CHUNK_BYTES = 2**25


def upgrade() -> None:
    for table in ("evaluations", "verifications", "trials"):
        op.add_column(table, sa.Column("name", sa.Text(), nullable=True))
    op.add_column("evaluations", sa.Column("change", sa.JSON(none_as_null=True), nullable=True))
    _create_pid_loops()
    _cut_files_into_chunks()


def _create_pid_loops() -> None:
    op.create_table(
        "pid_loops",
        sa.Column("idempotency_key", sa.Text(), nullable=True),
        sa.Column("request_sha256", sa.Text(), nullable=True),
        sa.Column("id", sa.Text(), nullable=False),
        sa.Column("created_at", sa.DateTime(timezone=True), nullable=False),
        sa.Column("name", sa.Text(), nullable=True),
        sa.Column("model_id", sa.Text(), nullable=False),
        sa.Column("result", sa.JSON(none_as_null=True), nullable=False),
        sa.ForeignKeyConstraint(
            ["model_id"], ["models.id"], name=op.f("fk_pid_loops_model_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("id", name=op.f("pk_pid_loops")),
        sa.UniqueConstraint("idempotency_key", name=op.f("uq_pid_loops_idempotency_key")),
    )
    for column in ("created_at", "model_id"):
        op.create_index(op.f(f"ix_pid_loops_{column}"), "pid_loops", [column])


def _cut_files_into_chunks() -> None:
    op.create_table(
        "dataset_chunks",
        sa.Column("dataset_id", sa.Text(), nullable=False),
        sa.Column("part", sa.Integer(), nullable=False),
        sa.Column("position", sa.Integer(), nullable=False),
        sa.Column("content", sa.LargeBinary(), nullable=False),
        sa.ForeignKeyConstraint(
            ["dataset_id"], ["datasets.id"], name=op.f("fk_dataset_chunks_dataset_id"), ondelete="CASCADE"
        ),
        sa.PrimaryKeyConstraint("dataset_id", "part", "position", name=op.f("pk_dataset_chunks")),
    )
    # Inside the database, since PostgreSQL cannot send the largest of these values.
    for table, id, part, column in (
        ("datasets", "id", "-1", "parquet"),
        ("dataset_files", "dataset_id", "position", "content"),
    ):
        longest = op.get_bind().scalar(sa.text(f"SELECT max(length({column})) FROM {table}")) or 0
        for position, start in enumerate(range(0, longest, CHUNK_BYTES)):
            op.execute(
                f"INSERT INTO dataset_chunks SELECT {id}, {part}, {position}, "
                f"substr({column}, {start + 1}, {CHUNK_BYTES}) FROM {table} WHERE length({column}) > {start}"
            )
        # Dropping a column leaves its values on PostgreSQL's disk.
        op.execute(sa.table(table, sa.column(column, sa.LargeBinary())).update().values({column: b""}))
        with op.batch_alter_table(table) as batch:
            batch.drop_column(column)
