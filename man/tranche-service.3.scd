tranche-service(3)

# NAME

tranche-service - publish a plugin's methods on D-Bus and as JSON-RPC

# SYNOPSIS

```
#include <tranche/service.h>

TRANCHE_PLUGIN(TRANCHE_SERVICES(services));
```

# DESCRIPTION

A *TrancheService* is part of a plugin: see *tranche-plugin*(3), and the example
_rates.c_. Once a section of *tranche.conf*(5) enables it, its methods are in
*busctl introspect*, *tranchectl call* and *tranche-rpc*(8).

It starts at its first call, in a worker as the user that the section names, and
gets one call at a time. A crash, or a call that takes longer than
*CallTimeout=*, fails that call alone; the next one starts it again. So does a
change to its plugin, its settings or its user's groups.

*start*, *stop*
	In *start* the getters read its settings. In a method they read the arguments.

A *TrancheMethod* names the role that it needs: *TRANCHE_MONITOR*,
*TRANCHE_SENDER* or *TRANCHE_ADMIN*. Each includes those before it. Arguments are
checked before the call, and *tranche_output* sets the results.

On the bus an integer is *x*, a float *d*, a boolean *b*, bytes *ay*, any other
type *s*, and a list an array. Arguments that are not required go by name in a
last one, *options*. One with *TRANCHE_FILE* is *(ss)*: a name, and the content in
Base64. The caller reads the file, so a service never opens a path for anyone.

*TRANCHE_FUNCTIONAL_ERROR* becomes *InvalidArgument*, or *AccessDenied* with the
error code *denied*. Any other error is *Failed*.

# CALLS

*tranche_caller*, *tranche_caller_role*
	Who is calling.

*tranche_get_content*
	The bytes of a file.

*tranche_folder*
	A folder of its own, which lasts.

*tranche_submit_job*
	Submits a batch, which runs as the service's user.

*tranche_batch_get*, *tranche_batch_list*, *tranche_batch_control*
	Read and manage that user's batches.

Its saved state is that of the job with the same name and user.

# SEE ALSO

*tranche-plugin*(3), *tranche.conf*(5), *tranche-mail*(7)
