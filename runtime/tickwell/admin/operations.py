"""The operations that look after a whole home: recovery keys, importing an export, and the doctor's checks."""

import asyncio

from tickwell.admin.backup import importer, making
from tickwell.admin.doctor import runner
from tickwell.admin.doctor.checks import Report
from tickwell.operations.context import Context
from tickwell.operations.operation import Operation, group


async def import_records(context: Context, request: importer.Batch) -> importer.Loaded:
    """Load some lines of an export: all of them, or none. Sending them again adds nothing."""
    lines = await asyncio.to_thread(importer.parse, request)
    return await (context.rehearse if request.dry_run else context.write)(importer.load, request, lines)


async def doctor(context: Context) -> Report:
    """Check the device's health.

    It reads the whole database and commits one write. A check that fails is still a 200.
    """
    return Report(checks=await runner.running(context))


OPERATIONS = [
    *group(
        "backup",
        "/v1",
        Operation(making.admit_recovery_key, "POST /backup/keys", 201),
        Operation(import_records, "POST /import"),
    ),
    *group("doctor", "/v1", Operation(doctor, "POST /doctor")),
]
