/* Values between JSON and the bus. */
#pragma once

#include "common/bus.h"

#include <jansson.h>

G_DEFINE_AUTOPTR_CLEANUP_FUNC(json_t, json_decref)

/* The next value of a message. Bytes that are not UTF-8 are shown as \xNN. */
json_t *json_from_message(sd_bus_message *message);
/* Appends it as the first type of the signature. NULL stands for an empty array or dictionary. */
int json_to_message(sd_bus_message *message, const char *signature, const json_t *value, Fault *fault);
