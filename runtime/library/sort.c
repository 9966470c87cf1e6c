// A stable merge sort of an array's list, bottom-up and in place. Its state lives in the table.
#include "runtime/library/library.h"

// SORT_ROUNDS loops have turns enough for MOST_SORTED elements.
enum { MOST_KEYS = 9, SORT_ROUNDS = 4, MOST_SORTED = 1 << 20 };

INLINE ref next_of(ref place) {
  return ref_of((spile_link)spile_read_word(place + __builtin_offsetof(struct spile_element, next)));
}

word spile_element_field(ref element, word place, word mode) {
  const word detail = mode >> SPILE_SORT_DETAIL_SHIFT;
  place += element;
  if (mode & SPILE_SORT_STATS) return spile_extract(place, detail);
  if (!(mode & SPILE_SORT_STRING)) return spile_read_word(place);
  BOUNDED for (word skipped = 0; skipped < MOST_KEYS && skipped < opaque(detail); ++skipped) {
    place += spile_string_words(place) * 8;
  }
  return place;
}

INLINE int right_goes_first(const struct spile_sort* sort) {
  const int descending = (sort->mode & SPILE_SORT_DESCENDING) != 0;
  const word low = spile_element_field(descending ? sort->left : sort->right, sort->place, sort->mode);
  const word high = spile_element_field(descending ? sort->right : sort->left, sort->place, sort->mode);
  if (sort->mode & (SPILE_SORT_STRING | SPILE_SORT_INDIRECT))
    return (long)spile_string_compare(low, high) < 0;
  return (long)low < (long)high;
}

// Moves one element to the end of the list that this pass builds.
INLINE void take(ref table, word* run, word* count) {
  const ref place = *run;
  struct spile_element* element = at(place);
  *run = ref_of(element->next);
  --*count;
  element->next = element->previous = 0;
  spile_table_append(table, place);
}

INLINE void start_pass(struct spile_table* header, word run_length) {
  header->sort.left = header->sort.right = header->first;
  header->sort.left_count = header->sort.right_count = header->sort.merges = 0;
  header->sort.run_length = run_length;
  header->sort.measuring = 1;
  header->first = header->last = 0;
}

INLINE word sort_step(ref table) {
  struct spile_table* header = near(table);
  struct spile_sort* sort = &header->sort;
  if (sort->measuring) {
    // Walks `right` to the end of the left run.
    sort->right = next_of(sort->right);
    if (++sort->left_count == sort->run_length || sort->right == 0) {
      sort->measuring = 0;
      sort->right_count = sort->run_length;
      ++sort->merges;
    }
    return 0;
  }
  const int right_remains = sort->right_count != 0 && sort->right != 0;
  if (sort->left_count != 0 && !(right_remains && right_goes_first(sort))) {
    take(table, &sort->left, &sort->left_count);
  } else if (right_remains) {
    take(table, &sort->right, &sort->right_count);
  } else if (sort->right != 0) {
    sort->left = sort->right;
    sort->measuring = 1;
  } else if (sort->merges > 1) {
    start_pass(header, sort->run_length * 2);
  } else {
    return 1;
  }
  return 0;
}

static long sort_turn(word index, const struct loop_constants* table) {
  (void)index;
  return stop_if(sort_step(table->first));
}

word spile_table_sort(ref table, word place, word mode) {
  struct spile_table* header = near(table);
  if (header->count < 2) return 0;
  if (header->count > MOST_SORTED) return 1;
  header->sort.place = place;
  header->sort.mode = mode;
  start_pass(header, 1);
  BOUNDED for (int round = 0; round < SORT_ROUNDS; ++round) {
    if (REPEAT(MOST_TURNS, sort_turn, table, 0) < MOST_TURNS) break;
  }
  return 0;
}
