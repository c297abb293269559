/* The bus faces of the queue, its batches and its jobs. Their vtables are the source of the XML in dbus/. */
#pragma once

#include "daemon/call.h"
#include "queue/control.h"

int queue_object_add(Daemon *daemon);
int batch_objects_add(Daemon *daemon);
int job_objects_add(Daemon *daemon);

Handler method_submit;
Handler method_submit_command;
Handler method_submit_many;
Handler method_submit_each;
Handler method_job_submit;
Handler method_list_batches;
Handler method_control_batches;
Handler method_list_jobs;
Handler method_list_plugins;

/* Runs `control` on a batch as the caller, who is already allowed to control it. */
int call_control(Call *call, Batch *batch, Control *control);
/* The job that an object path names, or NULL. */
char *job_name_from_path(const char *path);
