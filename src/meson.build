configure_file(output: 'config.h', configuration: config)
install_headers('include/tranche/plugin.h', subdir: 'tranche')
plugin_api = declare_dependency(include_directories: 'include')

common_sources = files(
    'common/bus.c',
    'common/descriptor.c',
    'common/fault.c',
    'common/feedback.c',
    'common/journal.c',
    'common/lines.c',
    'common/link.c',
    'common/logline.c',
    'common/options.c',
    'common/params.c',
    'common/paths.c',
    'common/placeholder.c',
    'common/processes.c',
    'common/record.c',
    'common/spool.c',
    'common/status.c',
    'common/text.c',
    'common/times.c',
    'common/value.c',
)
queue_sources = files(
    'queue/batch.c',
    'queue/calendar-cron.c',
    'queue/calendar-systemd.c',
    'queue/calendar.c',
    'queue/chaining.c',
    'queue/control.c',
    'queue/dependencies.c',
    'queue/firing.c',
    'queue/headstart.c',
    'queue/listing.c',
    'queue/locks.c',
    'queue/order.c',
    'queue/outcome.c',
    'queue/queue.c',
    'queue/retention.c',
    'queue/schedule.c',
    'queue/schema.c',
    'queue/settings.c',
    'queue/store.c',
    'queue/submit.c',
    'queue/trigger.c',
)
daemon_sources = files(
    'daemon/accounts.c',
    'daemon/alarms.c',
    'daemon/authorize.c',
    'daemon/batch-bus.c',
    'daemon/call.c',
    'daemon/catalog.c',
    'daemon/child.c',
    'daemon/daemon.c',
    'daemon/door.c',
    'daemon/events.c',
    'daemon/helpers.c',
    'daemon/job-bus.c',
    'daemon/launcher-direct.c',
    'daemon/launcher-systemd.c',
    'daemon/list-bus.c',
    'daemon/logs.c',
    'daemon/main.c',
    'daemon/permit.c',
    'daemon/polkit.c',
    'daemon/pressure.c',
    'daemon/queue-bus.c',
    'daemon/run.c',
    'daemon/runs.c',
    'daemon/submit-bus.c',
    'daemon/trigger-bus.c',
    'daemon/trigger-hosts.c',
    'daemon/triggers.c',
    'daemon/workers.c',
)
worker_sources = files(
    'worker/attempt.c',
    'worker/context.c',
    'worker/foreground.c',
    'worker/guard.c',
    'worker/host.c',
    'worker/main.c',
    'worker/memory.c',
    'worker/output.c',
    'worker/plugin.c',
    'worker/serve.c',
    'worker/spawn.c',
    'worker/triggers-serve.c',
    'worker/triggers-supervise.c',
    'worker/verdict.c',
)
ctl_sources = files(
    'ctl/arguments.c',
    'ctl/client.c',
    'ctl/control.c',
    'ctl/jobs.c',
    'ctl/json.c',
    'ctl/list.c',
    'ctl/logs.c',
    'ctl/main.c',
    'ctl/print.c',
    'ctl/queue.c',
    'ctl/request.c',
    'ctl/run.c',
    'ctl/show.c',
    'ctl/submit.c',
    'ctl/table.c',
    'ctl/trigger.c',
    'ctl/wait.c',
)

basics = declare_dependency(include_directories: '.', dependencies: [plugin_api, glib, systemd])
common = declare_dependency(
    link_with: static_library('common', common_sources, dependencies: basics),
    dependencies: basics,
)
queue = declare_dependency(
    link_with: static_library('queue', queue_sources, dependencies: [common, sqlite, inih]),
    dependencies: [common, sqlite],
)

foreach name, parts : {
    'tranched': [daemon_sources, queue],
    'tranche-worker': [worker_sources, common],
    'tranche-logs': ['daemon/tranche-logs.c', common],
    'tranche-expiry': ['daemon/tranche-expiry.c', common],
    'tranche-backup': ['daemon/tranche-backup.c', sqlite],
}
    executable(name, parts[0], dependencies: parts[1], install: true, install_dir: librarydir)
endforeach
executable('tranchectl', ctl_sources, dependencies: [common, jansson, smartcols], install: true)
