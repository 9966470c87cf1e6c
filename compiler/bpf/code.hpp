// Writes LLVM IR in which every value is a 64-bit word, a condition or a pointer, and compiles it to BPF.
//
// No optimiser runs on it, only LLVM's code generator: an optimiser would undo what makes the code cheap
// to verify. Every access to memory is volatile for the same reason.
#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <functional>
#include <initializer_list>
#include <string>
#include <utility>
#include <vector>

#include "runtime/library/routines.h"

namespace spile::bpf {

using Value = LLVMValueRef;
using Label = LLVMBasicBlockRef;

enum class Routine : std::uint8_t {
#define SPILE_ENUMERATOR(name, count) name,
  SPILE_ROUTINES(SPILE_ENUMERATOR)
#undef SPILE_ENUMERATOR
};

class Code {
 public:
  // Where several paths meet, each with a word or each with a pointer.
  class Join {
   public:
    explicit Join(Code& code) : code_(code), meeting_(code.label()) {}
    // Ends the current path.
    void arrive(Value word);
    // Goes on from where they meet.
    Value value();

   private:
    Code& code_;
    Label meeting_;
    std::vector<Value> words_;
    std::vector<Label> origins_;
  };

  Code();
  Code(const Code&) = delete;
  Code& operator=(const Code&) = delete;
  ~Code();

  // Gives an ELF object with a section for each function.
  std::string compile();

  // Starts a function of words, and writes to it from then on.
  Value begin_function(const std::string& name, unsigned parameters, bool global);
  Value parameter(unsigned index);
  // A word on the stack, the same one throughout a function.
  Value stack_word();

  Label label();
  void place(Label label);
  Label here();
  void jump(Label target);
  void branch(Value condition, Label target, Label otherwise);
  // Goes on below when the condition is false.
  void jump_if(Value condition, Label target);
  // For what is rare: the code is kept out of the main path. `body` may end with a jump of its own.
  void rarely(Value condition, const std::function<void()>& body);
  // `usual`, unless the condition holds and `instead` computes another value.
  Value unless(Value condition, Value usual, const std::function<Value()>& instead);
  void leave(Value result);

  Value word(std::uint64_t number);
  Value apply(LLVMOpcode operation, Value left, Value right);
  Value add(Value left, Value right) { return apply(LLVMAdd, left, right); }
  Value add(Value left, std::uint64_t right) { return right == 0 ? left : add(left, word(right)); }
  Value compare(LLVMIntPredicate predicate, Value left, Value right);
  Value equals(Value left, std::uint64_t right) { return compare(LLVMIntEQ, left, word(right)); }
  Value is_set(Value value);
  Value as_word(Value condition);
  Value select(Value condition, Value if_true, Value if_false);

  // A map or a constant that staprun fills in, named "spile_" and `name`.
  Value load_time(const std::string& name);
  Value arena(std::uint32_t offset);
  Value offset(Value pointer, Value bytes);
  Value as_pointer(Value word);
  Value load(Value pointer, std::uint32_t at = 0, unsigned bytes = 8);
  void store(Value value, Value pointer, std::uint32_t at = 0);
  void add_atomically(Value amount, Value pointer);
  // Swaps `value` in if the word is `free`, and gives what it was.
  Value claim(Value pointer, Value value, std::uint64_t free = 0);

  // Pointers and functions may stand for words among the arguments.
  Value call(Value function, std::initializer_list<Value> arguments);
  Value call(Routine routine, std::initializer_list<Value> arguments);
  Value call_helper(unsigned number, std::initializer_list<Value> arguments = {});

 private:
  LLVMTypeRef function_type(unsigned parameters);
  Value symbol(const std::string& name);

  LLVMContextRef context_;
  LLVMModuleRef module_;
  LLVMBuilderRef builder_;
  LLVMTypeRef word_type_;
  LLVMTypeRef pointer_type_;
  Value function_ = nullptr;
  Value stack_word_ = nullptr;
};

}  // namespace spile::bpf
