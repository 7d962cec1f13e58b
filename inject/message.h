#ifndef KT_MESSAGE_H
#define KT_MESSAGE_H

/* Notes which file standard error is. Messages go to no other, except to a terminal: a program
 * that closes descriptor 2 may get it back for its data. Only the first call counts. */
void kt_message_remember_stderr(void);

/* While muted, nothing is printed. */
void kt_message_mute(bool on);

/* Prints "ktrace: " and one line. Raises no signal, and gives up on a pipe that stays full. */
[[gnu::format(printf, 1, 2)]] void kt_say(const char *format, ...);

/* The same, for the one warning that a process gets about trouble in the tracer. */
[[gnu::format(printf, 1, 2)]] void kt_warn(const char *format, ...);

#endif /* KT_MESSAGE_H */
