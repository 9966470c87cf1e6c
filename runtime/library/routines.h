// The routines of the BPF library, with the number of arguments of each. All arguments and results are
// words. They are global subprograms, which the verifier checks once however often they are called.
#pragma once

// clang-format off
#define SPILE_ROUTINES(X) \
  X(copy_words, 3)      /* to, from, count */ \
  X(fill_words, 3)      /* to, word, count */ \
  X(equal_words, 3)     /* a, b, count */ \
  X(string_words, 1)    /* string */ \
  X(string_length, 1)   /* string */ \
  X(string_copy, 2)     /* to, from -> bytes taken */ \
  X(string_compare, 2)  /* a, b -> -1, 0 or 1 */ \
  X(string_byte, 2)     /* string, index */ \
  X(begin_string, 3)    /* writer, buffer, most bytes */ \
  X(resume_string, 3)   /* likewise, after what the buffer holds */ \
  X(field_size, 1)      /* a `*` argument -> a width or precision */ \
  X(put_bytes, 3)       /* writer, from, count */ \
  X(put_filler, 3)      /* writer, byte, count */ \
  X(put_substring, 4)   /* writer, string, start, count */ \
  X(put_string, 5)      /* writer, string, format, width, precision */ \
  X(put_character, 5)   /* writer, value, format, width, precision */ \
  X(put_binary, 5)      /* writer, value, format, width, precision */ \
  X(put_number, 5)      /* writer, value, format, width, precision */ \
  X(put_prefix, 2)      /* writer, up to two bytes */ \
  X(digits_of, 3)       /* writer, value, format -> their count; they end where writer.digits does */ \
  X(allocate, 2)        /* table, words -> ref or 0 */ \
  X(release, 3)         /* table, block, words */ \
  X(hash_words, 2)      /* key, count; uses the word before the key */ \
  X(chain_seek, 2)      /* element, hash */ \
  X(chain_find, 5)      /* element, hash, key, words, key offset */ \
  X(table_find, 3)      /* table, key, words -> cursor or 0 */ \
  X(table_insert, 3)    /* table, key, words -> cursor, SPILE_TABLE_FULL or SPILE_HEAP_FULL */ \
  X(table_add, 4)       /* table, key, words, hash -> likewise */ \
  X(table_take_over, 2) /* table, hash -> an element that now has the hash, SPILE_TABLE_FULL, or 0 if none is vacant */ \
  X(claim_if_vacant, 2) /* element, hash -> 0 if it now has the hash, or else its chain + 1 */ \
  X(table_publish, 4)   /* table, element, the chain's head, hash -> whether that still was its head */ \
  X(table_append, 2)    /* table, element */ \
  X(table_erase, 2)     /* table, cursor */ \
  X(table_clear, 1)     /* table */ \
  X(table_set_string, 3)/* table, cursor, string -> 0 or SPILE_HEAP_FULL */ \
  X(table_sort, 3)      /* table, place, mode -> whether it is too large */ \
  X(element_field, 3)   /* element, place, sort mode -> an integer or a string */ \
  X(read_word, 1)       /* ref */ \
  X(write_word, 2)      /* ref, word */ \
  X(write_link, 2)      /* ref, link */ \
  X(add_word, 2)        /* ref, amount */ \
  X(sample, 3)          /* cell, value, plan */ \
  X(count_in_bucket, 3) /* likewise, for the histogram alone */ \
  X(raise_to, 2)        /* ref, word */ \
  X(add_moments, 2)     /* cell, value */ \
  X(variance, 1)        /* cell */ \
  X(extract, 2)         /* cell, statistic */ \
  X(divide, 2)          /* signed; the divisor is not 0 */ \
  X(claim_any_slot, 1)  /* cpu -> slot or 0 */ \
  X(wait_for_lock, 2)   /* lock, this CPU's mark -> whether it was taken */ \
  X(begin_postponing, 4) /* slot, pool, its number of runs (a power of two), their size -> a spile_postponed or 0 */ \
  X(postpone, 3)        /* slot, handler, counters -> 0 if that failed, 1 if it is done, 2 if it took the lock too */ \
  X(next_postponed, 2)  /* slot, where a fault's message is -> whether there is one; if not, the lock is free */ \
  X(send, 3)            /* slot, counters, SPILE_RECORD_UNFINISHED or 0 */ \
  X(report_fault, 4)    /* slot, counters, handler, message */ \
  X(request_exit, 0) \
  X(overloaded, 1)      /* slot */ \
  X(load_string, 4)     /* to, address, most bytes, whether in user space -> whether it failed */ \
  /* For lifted C. `user` says whether the address is in user space, and `scratch` has SPILE_WINDOW bytes. */ \
  X(fill_memory, 3)     /* to, byte, count */ \
  X(copy_memory, 4)     /* to, address, count, user -> whether it failed */ \
  X(copy_window, 4)     /* likewise, for at most SPILE_WINDOW bytes */ \
  X(text_length, 4)     /* scratch, address, most bytes, user -> the length, or -1 */ \
  X(text_in_window, 4)  /* likewise, but it counts no further than SPILE_WINDOW - 1 */ \
  /* Stacks and names. `work` is a spile_stack_work, and `mode` a style with its flags. */ \
  X(kernel_word, 1)     /* address -> the word there, or 0 */ \
  X(user_word, 1)       /* likewise */ \
  X(user_registers, 0)  /* -> the address of the task's pt_regs */ \
  X(user_address, 0)    /* -> where the task left user space, or 0 */ \
  X(value_at_node, 2)   /* node, key */ \
  X(look_up_range, 2)   /* table, key -> value or 0 */ \
  X(enter_process, 1)   /* work -> whether the task has user memory */ \
  X(maple_child, 3)     /* work, entry, address */ \
  X(find_area, 2)       /* work, address -> whether it is mapped */ \
  X(read_area, 2)       /* work, mapping */ \
  X(find_file, 1)       /* identity -> a spile_file_tables or 0 */ \
  X(load_mapping, 3)    /* work, mapping, address -> the mapping or 0 */ \
  X(locate, 2)          /* work, address -> whether a file is mapped there */ \
  X(reserve_notice, 1)  /* size */ \
  X(notice_mapping, 3)  /* mapping, process, struct file */ \
  X(trim_kernel_frames, 3) /* work, bytes, a spile_code_kind */ \
  X(start_cursor, 4)    /* work, pc, sp, fp */ \
  X(rule_at, 2)         /* mapping, address */ \
  X(step, 2)            /* work, rule -> whether there is a caller */ \
  X(first_return, 1)    /* work */ \
  X(go_to_return, 2)    /* work, struct return_instance */ \
  X(restore_return, 1)  /* work */ \
  X(stack_extent, 2)    /* work, start */ \
  X(defer_stack, 1)     /* work */ \
  X(unwind_user, 4)     /* work, pc, sp, fp */ \
  X(frame, 3)           /* work, mode, index -> its address or 0 */ \
  X(append_word, 3)     /* work, up to 8 bytes, count */ \
  X(append_hex, 2)      /* work, number */ \
  X(append_bytes, 3)    /* work, from, count */ \
  X(begin_token, 3)     /* work, ticket, most frames */ \
  X(find_place, 4)      /* work, address, whether it follows a call, mapping */ \
  X(append_symbol, 2)   /* work, address; with its offset and module */ \
  X(append_name, 2)     /* work, address */ \
  X(write_frames, 5)    /* work, mode, buffer, most bytes, most frames */ \
  X(write_name, 5)      /* work, mode, buffer, most bytes, address */ \
  X(write_names, 5)     /* work, mode, buffer, most bytes, text */ \
  /* The frames of Python and Java. `state` is a spile_language_work. */ \
  X(find_runtime, 1)    /* work -> a spile_runtime_kind; the others come after this */ \
  X(goroutine, 1)       /* work -> its id, or 0 */ \
  X(add_character, 3)   /* state, character, whether it is a byte */ \
  X(take_text, 4)       /* state, address, characters, form */ \
  X(keep_name, 2)       /* state, its file's slot -> its own */ \
  X(add_frame, 2)       /* state, frame -> whether there is room for more */ \
  X(next_mixed_frame, 3) /* state, native frames, whether to give anchors */ \
  X(write_mixed, 5)     /* work, mode, buffer, most bytes, whether to leave out native frames */ \
  X(append_decimal, 2)  /* work, number */ \
  X(append_language_frame, 2) /* work, frame */ \
  X(frame_of_thread, 3) /* state, PyThreadState, thread pointer */ \
  X(python_frame, 1)    /* work -> the innermost _PyInterpreterFrame, or 0 */ \
  X(hash_object, 4)     /* state, hash, address, bytes */ \
  X(python_code_key, 2) /* state, PyCodeObject */ \
  X(python_line, 2)     /* state, instruction */ \
  X(begin_group, 2)     /* state, the last group's anchor -> whether there is another */ \
  X(unwind_python, 1)   /* work; after python_frame */ \
  X(blob_part, 3)       /* state, and a spile_blob_part's members */ \
  X(blob_in_heap, 3)    /* state, CodeHeap, address */ \
  X(java_number, 1)     /* state */ \
  X(find_scope, 2)      /* state, address */ \
  X(read_scope, 1)      /* state */ \
  X(first_generated_rule, 3) /* state, the frame's words, whether it is a method's */ \
  X(leave_blob, 1)      /* state -> whether there is a caller */ \
  X(leave_interpreter, 1) /* likewise */ \
  X(java_line, 2)       /* state, ConstMethod */ \
  X(java_method_key, 1) /* state */ \
  X(unwind_java, 1)     /* work */ \
  X(task_name, 1)       /* to */ \
  X(read_counter, 1)    /* a counter's number -> its count, or -1 */ \
  X(uprobe_offset, 0)   /* -> the place in its file of the uprobe that is firing */ \
  X(fault_in, 2)        /* address, bytes */
// clang-format on
