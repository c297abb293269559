/* Tokens, with which a caller over TCP acts as their creator. Only their hashes are stored. */
#pragma once

#include "common/services.h"
#include "queue/queue.h"

typedef struct {
    int64_t id;
    uid_t owner;
    char user[256]; /* the owner's name when it was made, since a uid can pass to another account */
    TrancheRole role;
    Usec expires; /* 0 for never */
} Token;

/* Sets the id, and gives the secret. */
int token_add(Queue *queue, Token *token, const char *name, char **secret, Fault *fault);
/* The id, or 0. */
int64_t token_find(Queue *queue, const char *secret);
/* Gives whether it is there. */
bool token_load(Queue *queue, int64_t id, Token *token);
void token_remove(Queue *queue, int64_t id);
