"""The command line. Each command imports what it needs when it runs, so that `--help` is instant."""

import signal


def main() -> None:
    """`moo-nas`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)  # Until there is something to save, Ctrl-C just ends the process.
    from moo_nas.cli import analysis, catalogue, fitting, models, running, shell

    app = shell.application()
    app.callback()(shell.about)
    for command in (running.benchmark, analysis.report, analysis.compare):
        app.command()(command)
    for model_command in (fitting.fit, models.select, models.export, models.predict, models.evaluate):
        app.command()(model_command)
    app.command("list")(catalogue.list_plugins)
    app.command()(catalogue.data)
    shell.invoke(app, "moo-nas")


def benchmark_main() -> None:
    """`benchmark`, which is short for `moo-nas benchmark`."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    from moo_nas.cli import running, shell

    app = shell.application()
    app.command()(running.benchmark)
    shell.invoke(app, "benchmark")
