listener_sources = files('answers.c', 'listener.c') + protocol_source
listener_link_args = []

# A sanitizer's runtime ties the library to this system anyway.
if host_machine.cpu_family() == 'x86_64' and get_option('b_sanitize') == 'none'
  listener_sources += files('old_glibc_x86_64.S')
  foreach function : '''
    dladdr dlclose dlerror dlopen dlvsym glob64 pthread_create pthread_detach pthread_join
    pthread_key_create pthread_mutex_trylock pthread_once pthread_getspecific pthread_setspecific
    pthread_sigmask __isoc23_strtol __isoc23_strtoll __isoc23_strtoul __isoc23_strtoull
    pthread_setname_np fcntl64 stat64 fstat64 lstat64 getrandom __pthread_key_create
  '''.split()
    listener_link_args += '-Wl,--wrap=' + function
  endforeach
  # Where those functions were before glibc 2.34.
  listener_link_args += '-Wl,--push-state,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--pop-state'
endif

# Where the command finds a CUPTI for a process that has none.
attach_dependencies += declare_dependency(compile_args: '-DKT_CUPTI_FOLDER="@0@"'.format(cupti_folder))
