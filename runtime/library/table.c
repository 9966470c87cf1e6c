// Associative arrays: chained hash tables whose elements also form a list, in the array's order.
//
// Finding and inserting are safe without a lock as long as nobody erases, and that is how arrays which
// handlers only add to are used, and per-thread ones. Everything else needs the array's lock.
#include "runtime/library/library.h"

enum {
  SEEK_STEPS = 3,
  SEEK_ROUNDS = 10,  // a table at its fullest has a longer chain than these allow once in 10^25
  SEEK_PAUSED = 1,
  RACE_RETRIES = 8,
  SHORT_KEY = 6,
};

INLINE struct spile_element* element_at(ref place) { return at(place); }

#define FIELD(name) __builtin_offsetof(struct spile_element, name)

INLINE void put_link(ref place, spile_link link) {
  spile_link* pointer = if_near(place);
  if (pointer) {
    *pointer = link;
  } else {
    spile_write_link(place, link);
  }
}

INLINE spile_link* link_at(ref place) { return near(aligned(place, sizeof(spile_link))); }

INLINE spile_link* free_list(ref table, word size_class) {
  return link_at(table + __builtin_offsetof(struct spile_table, free_blocks) +
                 size_class * sizeof(spile_link));
}

// Taking a free block without the lock is safe, because none is ever put back meanwhile.
word spile_allocate(ref table, word words) {
  const word size_class = spile_size_class(words);
  spile_link* list = free_list(table, size_class);
  const spile_link head = *(volatile spile_link*)list;
  if (head != 0 && __sync_bool_compare_and_swap(list, head, (spile_link)spile_read_word(ref_of(head)))) {
    return ref_of(head);
  }
  return fresh_block(spile_class_bytes(size_class));
}

word spile_release(ref table, ref block, word words) {
  spile_link* list = free_list(table, spile_size_class(words));
  put_link(block + FIELD(chain), *list);
  *list = link_to(block);
  return 0;
}

static long hash_word(word index, const struct loop_constants* key) {
  word* hash = near_word(key->first - 8);
  *hash = spile_hash_word(*hash, *near_word(key->first + index * 8));
  return 0;
}

word spile_hash_words(ref key, word count) {
  word* words = near(key - 8);
  if (count > SHORT_KEY) {
    words[0] = 0;
    REPEAT(count, hash_word, key, 0);
    return words[0];
  }
  word hash = 0;
  BOUNDED for (word index = 0; index < SHORT_KEY && index < opaque(count); ++index) {
    hash = spile_hash_word(hash, words[index + 1]);
  }
  return hash;
}

// Gives the first element from this one on with that hash, 0, or SEEK_PAUSED plus where to go on.
word spile_chain_seek(ref place, word hash) {
  BOUNDED for (int step = 0; step < SEEK_STEPS; ++step) {
    const struct spile_element* element = element_at(place);
    if (element->hash == hash) return place;
    place = ref_of(element->chain);
    if (place == 0) return 0;
  }
  return place + SEEK_PAUSED;
}

word spile_chain_find(ref place, word hash, ref key, word words, word key_offset) {
  BOUNDED for (int round = 0; round < SEEK_ROUNDS && place != 0; ++round) {
    place = spile_chain_seek(place, hash);
    if (place == 0) break;
    if (place & SEEK_PAUSED) {
      place -= SEEK_PAUSED;
      continue;
    }
    const word length = spile_read_word(place + FIELD(words));
    if (length == key_offset / 8 + words && spile_equal_words(key, place + key_offset, words)) return place;
    place = ref_of((spile_link)spile_read_word(place));
  }
  return 0;
}

INLINE word hash_of(ref table, ref key, word words) {
  if (words != 1) return spile_hash_words(key, words);
  const word only = *near_word(key);
  if (SCRIPT_HAS(thread_arrays) && ((const struct spile_table*)near(table))->per_thread == SPILE_BY_THREAD_ID)
    return spile_hash_thread_id(only);
  return spile_hash_word(0, only);
}

INLINE ref chain_head(ref table, const struct spile_table* header, word hash) {
  return ref_of(*(volatile spile_link*)near(spile_bucket_of(table, hash, header->bucket_mask)));
}

// Most searches end at the chain's head.
INLINE ref find(ref table, ref key, word words, word hash) {
  const struct spile_table* header = near(table);
  const ref place = chain_head(table, header, hash);
  if (place == 0) return 0;
  const struct spile_element* element = if_near(place);
  if (element) {
    if (element->chain_back == SPILE_ERASED) return 0;
    if (element->hash == hash && element->words == header->key_offset / 8 + words &&
        (words == 1 || spile_equal_words(key, place + header->key_offset, words)))
      return place;
  }
  return spile_chain_find(place, hash, key, words, header->key_offset);
}

word spile_table_find(ref table, ref key, word words) {
  return find(table, key, words, hash_of(table, key, words));
}

word spile_table_insert(ref table, ref key, word words) {
  const word hash = hash_of(table, key, words);
  const ref found = find(table, key, words, hash);
  return found != 0 ? found : spile_table_add(table, key, words, hash);
}

word spile_table_publish(ref table, ref place, ref head, word hash) {
  put_link(place + FIELD(chain), link_to(head));
  spile_link* bucket = link_at(spile_bucket_of(table, hash, ((struct spile_table*)near(table))->bucket_mask));
  if (!__sync_bool_compare_and_swap(bucket, link_to(head), link_to(place))) return 0;
  if (head != 0) put_link(head + FIELD(chain_back), link_to(place));
  spile_table_append(table, place);
  return 1;
}

word spile_table_append(ref table, ref place) {
  struct spile_table* header = near(aligned(table, 8));
  const ref last = __sync_lock_test_and_set(&header->last, place);
  if (last == 0) {
    header->first = place;
  } else {
    put_link(last + FIELD(next), link_to(place));
    put_link(place + FIELD(previous), link_to(last));
  }
  return 0;
}

INLINE void fill_element(ref place, ref key, word words, word hash, word key_offset) {
  struct spile_element* element = element_at(place);
  *element = (struct spile_element){.hash = hash, .words = key_offset / 8 + words};
  word* cell = (word*)(element + 1);
  cell[0] = 0;
  if (key_offset != sizeof *element + 8)
    spile_fill_words(place + sizeof *element, 0, (key_offset - sizeof *element) / 8);
  spile_copy_words(place + key_offset, key, words);
}

word spile_claim_if_vacant(ref place, word hash) {
  struct spile_element* element = at(aligned(place, 8));
  if (element->hash != SPILE_VACANT || !__sync_bool_compare_and_swap(&element->hash, SPILE_VACANT, hash))
    return ref_of(element->chain) + 1;
  return 0;
}

// A chain as long as a search can follow means that the array is full.
word spile_table_take_over(ref table, word hash) {
  const struct spile_table* header = near(table);
  ref place = chain_head(table, header, hash);
  BOUNDED for (int step = 0; step < SEEK_STEPS * (SEEK_ROUNDS - 1); ++step) {
    if (place == 0) return 0;
    const word next = spile_claim_if_vacant(place, hash);
    if (next == 0) return place;
    place = next - 1;
  }
  return SPILE_TABLE_FULL;
}

// If another CPU inserts the same key first, the block made here is not used again. That is rare, and
// putting it back would break spile_allocate().
word spile_table_add(ref table, ref key, word words, word hash) {
  struct spile_table* header = near(aligned(table, 8));
  const ref taken_over =
      SCRIPT_HAS(thread_arrays) && header->per_thread ? spile_table_take_over(table, hash) : 0;
  if (taken_over > SPILE_HEAP_FULL) spile_copy_words(taken_over + header->key_offset, key, words);
  if (taken_over != 0) return taken_over;
  if (header->count >= header->capacity) {
    if (!SCRIPT_HAS(wrapping_arrays) || !header->wraps) return SPILE_TABLE_FULL;
    spile_table_erase(table, header->first);
  }
  const ref first_head = chain_head(table, header, hash);
  struct spile_element* erased = if_near(first_head);
  if (erased && erased->chain_back == SPILE_ERASED) {
    erased->hash = hash;
    spile_copy_words(first_head + header->key_offset, key, words);
    ++header->count;
    *(volatile spile_link*)&erased->chain_back = 0;
    return first_head;
  }
  const ref place = spile_allocate(table, header->key_offset / 8 + words);
  if (place == 0) return SPILE_HEAP_FULL;
  fill_element(place, key, words, hash, header->key_offset);
  BOUNDED for (int attempt = 0; attempt < RACE_RETRIES; ++attempt) {
    const ref head = chain_head(table, header, hash);
    const ref found = head != 0 ? spile_chain_find(head, hash, key, words, header->key_offset) : 0;
    if (found != 0) return found;
    if (spile_table_publish(table, place, head, hash)) {
      __sync_fetch_and_add(&header->count, 1);
      return place;
    }
  }
  return SPILE_TABLE_FULL;
}

INLINE void release_string(ref table, ref string) {
  if (string != 0) spile_release(table, string, spile_string_words(string));
}

INLINE word vacate(const struct spile_table* header, ref place) {
  const ref cell = place + sizeof(struct spile_element);
  const ref content = header->holds_strings ? spile_read_word(cell) : cell;
  if (content != 0) spile_write_word(content, 0);
  hand_over(&element_at(aligned(place, 8))->hash, SPILE_VACANT);
  return 0;
}

word spile_table_erase(ref table, ref place) {
  if (place == 0) return 0;
  struct spile_table* header = near(table);
  if (SCRIPT_HAS(thread_arrays) && header->per_thread) return vacate(header, place);
  const struct spile_element* element = element_at(place);
  if (element->chain != 0) put_link(ref_of(element->chain) + FIELD(chain_back), element->chain_back);
  if (element->chain_back != 0) {
    put_link(ref_of(element->chain_back) + FIELD(chain), element->chain);
  } else {
    *(spile_link*)near(spile_bucket_of(table, element->hash, header->bucket_mask)) = element->chain;
  }
  if (element->next != 0) {
    put_link(ref_of(element->next) + FIELD(previous), element->previous);
  } else {
    header->last = ref_of(element->previous);
  }
  if (element->previous != 0) {
    put_link(ref_of(element->previous) + FIELD(next), element->next);
  } else {
    header->first = ref_of(element->next);
  }
  --header->count;
  if (header->holds_strings) release_string(table, *(const ref*)(element + 1));
  return spile_release(table, place, element->words);
}

static long erase_first(word index, const struct loop_constants* table) {
  (void)index;
  spile_table_erase(table->first, ((struct spile_table*)near(table->first))->first);
  return 0;
}

word spile_table_clear(ref table) {
  return REPEAT(at_most(((struct spile_table*)near(table))->count, MOST_TURNS), erase_first, table, 0);
}

word spile_table_set_string(ref table, ref place, ref string) {
  const ref cell = place + sizeof(struct spile_element);
  const ref old = spile_read_word(cell);
  const word words = spile_string_words(string);
  const word kept_words = ((const struct spile_table*)near(table))->string_words;
  const ref block =
      kept_words != 0 && old != 0 ? old : spile_allocate(table, kept_words != 0 ? kept_words : words);
  if (block == 0) return SPILE_HEAP_FULL;
  spile_copy_words(block, string, words);
  spile_write_word(cell, block);
  if (kept_words == 0) release_string(table, old);
  return 0;
}
