tranche-console(7)

# NAME

tranche-console - the Cockpit page of Tranche

# DESCRIPTION

The package *cockpit-tranche*, or the build option *-Dconsole=true*, adds
*Batches* to Cockpit's menu. The page acts as you, with the rights that you have
in *tranchectl*(1), on the system's running queues and on your own. Only *Pause*
and *Resume* use Cockpit's administrative access, if it is turned on.

*Overview*
	Each queue's slots, backlog, outcomes by the hour, failures and next firings.

*Batches*
	A live list. An action takes the selected batches, or else all that match the
	filter, which are your own unless it names an owner. A batch's page has its
	first 300 steps, a timeline, and the last 2000 lines of its log.

*Start*
	A form for a job's parameters. Pasted lines are read as by *--params*.

*Approvals*
	What waits for your word, and what you have submitted that waits for another's.

*Triggers*
	Add, edit, enable and fire. A schedule shows its next firings as you type.

*Design*
	A job's YAML beside its graph. Choose a step or a stage for its settings, its
	columns and a preview of its rows. A dialog keeps comments, but may change
	spacing and quotes. Nesting and moving steps is done in the text.

	Checks and previews run as you on the server, so they read its files and
	databases. Save to a file, or to the queue: see *job save* in *tranchectl*(1).
	An unsaved job lasts as long as the browser's tab.

# SEE ALSO

*cockpit*(1), *tranchectl*(1), *tranche.job*(5)
