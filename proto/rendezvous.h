// Sockets on which one user's processes on one machine find each other by name. The names are in
// Linux's abstract namespace, so nothing is left behind, and a shared home does not share them.
// Each end checks that the other runs as the same user. That is the saved user id, which in an
// agent under sudo is the login user's; it must listen and connect with that as its effective id.
#pragma once

#include "proto/frame.h"
#include "proto/message.h"

// A name is "sonde-ROLE-UID-NAME".
#define RENDEZVOUS_AGENT "agent"
#define RENDEZVOUS_CONTROLLER "controller"
#define RENDEZVOUS_LOGIN "login"

// Each gives a non-blocking descriptor, or -1 with errno set; EACCES means another user.
int rendezvous_listen(const char *role, const char *name);
int rendezvous_accept(int listen_fd);
int rendezvous_connect(const char *role, const char *name);

// Sends one message, with two descriptors unless `fds` is NULL.
bool rendezvous_send(int fd, const ProtobufCMessage *message, const int *fds);

// Takes one message; NULL if there is none, or it is malformed. Unless `fds` is NULL, it gets the
// two descriptors that came along, or -1.
void *rendezvous_receive(int fd, struct parcel *parcel, const ProtobufCMessageDescriptor *type,
			 int *fds);
