scdoc = find_program('scdoc')
foreach page : [
    'tranchectl.1',
    'tranche-plugin.3',
    'tranche-service.3',
    'tranche-stage.3',
    'io.tranche.Queue1.5',
    'tranche.conf.5',
    'tranche.job.5',
    'tranche-console.7',
    'tranche-expressions.7',
    'tranche-mail.7',
    'tranche-pipelines.7',
    'tranche-postgres.7',
    'tranche-slurm.7',
    'tranche-stages.7',
    'tranche-stock-jobs.7',
    'tranche-triggers.7',
    'tranched.8',
    'tranche-rpc.8',
    'tranche-worker.8',
]
    custom_target(
        input: page + '.scd',
        output: page,
        command: scdoc,
        feed: true,
        capture: true,
        install: true,
        install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
    )
endforeach
