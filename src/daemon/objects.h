/* The bus faces of the queue, its batches, jobs and triggers. Their vtables are the source of the XML in
 * dbus/. */
#pragma once

#include "daemon/call.h"
#include "queue/control.h"

int queue_object_add(Daemon *daemon);
int batch_objects_add(Daemon *daemon);
int job_objects_add(Daemon *daemon);
int trigger_objects_add(Daemon *daemon);
int service_objects_add(Daemon *daemon);

Handler method_submit;
Handler method_submit_command;
Handler method_submit_many;
Handler method_submit_each;
Handler method_job_submit;
Handler method_list_batches;
Handler method_control_batches;
Handler method_list_jobs;
Handler method_list_plugins;
Handler method_list_trigger_types;
Handler method_add_trigger;
Handler method_list_triggers;
Handler method_find_trigger;
Handler method_list_steps;
Handler method_list_steps_after;
Handler method_list_approvals;
Handler method_approve;
Handler method_reject;
Handler method_list_services;
Handler method_list_statistics;
Handler method_create_token;
Handler method_list_tokens;
Handler method_revoke_token;
Handler method_authenticate;
Handler method_list_outcomes;
Handler method_list_slots;
Handler method_save_job;
Handler method_list_saved_jobs;
Handler method_list_job_versions;
Handler method_export_job;
Handler method_remove_job;

int call_read_params(Call *call, Arguments *params);
/* Adds the message's next "a{sv}" to `given`, and checks them all as submit options. */
int call_read_options(Call *call, Arguments *given, GString *checked);
void bus_append_params(sd_bus_message *reply, const TrancheParam *params);
/* The entries "params", "argv" and "options" of a description. The environment is never among them. */
void bus_entries_for_request(sd_bus_message *reply, Record request);

/* Runs `control` on a batch as the caller, who is already allowed to control it. */
int call_control(Call *call, Batch *batch, Control *control);
/* The job that an object path names, or NULL. */
char *job_name_from_path(const char *path);
