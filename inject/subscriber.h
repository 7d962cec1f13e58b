#ifndef KT_SUBSCRIBER_H
#define KT_SUBSCRIBER_H

#include <cupti.h>

/* ktrace as CUPTI's one subscriber: which callbacks are on, and what they lead to. */

/* Subscribes, or keeps a subscription from before. *is_fresh if CUPTI has only now started. */
CUptiResult kt_subscriber_take(bool *is_fresh);

CUptiResult kt_subscriber_watch_windows(void (*on_window)(bool is_open));

/* Turns the calls' callbacks on, without which no thread can be held. A call that is under way
 * stays unheard, so a late start gives those time to end. */
CUptiResult kt_subscriber_hear_calls(bool is_late);

/* From now on, calls are logged. */
void kt_subscriber_listen(void);

/* From now on they are not. Makes no call, so a forked child may use it. */
void kt_subscriber_silence(void);

bool kt_subscriber_has_seen_context(void);
bool kt_subscriber_watches_windows(void);

/* Shuts CUPTI down at the end of the program's next call or, if that is no longer safe, calls
 * `otherwise` there. */
void kt_subscriber_shut_down_soon(void (*otherwise)(void));

/* Calls such a shutdown off, and watches no more windows. False if there is no subscription. */
bool kt_subscriber_halt(void);

/* Unsubscribes, or with `shuts_down` ends CUPTI. No other thread may be in CUDA, or enter it. */
void kt_subscriber_leave(bool shuts_down);

/* Follows a halt. */
void kt_subscriber_give_up(void);

#endif /* KT_SUBSCRIBER_H */
