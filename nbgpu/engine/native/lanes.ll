; What the primitives expand to while LLVM simplifies one thread's code for lanes. See common.ll.
; What remains of them is calls of @lanes.*, which become vector code.

declare i32 @lanes.thread(i32) speculatable nounwind willreturn memory(none)
declare i32 @lanes.lane() speculatable nounwind willreturn memory(none)
declare i32 @lanes.field(i32) speculatable nounwind willreturn memory(none)
declare ptr @lanes.table(i32) speculatable nounwind willreturn memory(none)
declare ptr @lanes.shared(i64) speculatable nounwind willreturn memory(none)
declare i64 @lanes.region(i64, i32) ${REGION_EFFECTS}
declare void @lanes.check(ptr, i64, i64, i64, i64, i64, i64) nomerge nounwind memory(inaccessiblemem: readwrite)
declare void @lanes.fail(i1, i64, i64, i64, i64, i64, i64) nomerge nounwind memory(inaccessiblemem: readwrite)
declare ptr @lanes.enter(ptr, ptr, i64, i64) nounwind
declare void @lanes.exit(ptr) nounwind
declare void @lanes.print(ptr, ptr, ptr, i64) nounwind
declare ptr @lanes.allocate(i64) nounwind
declare i64 @lanes.release(ptr) nounwind
declare ptr @lanes.service(i32) nounwind
declare i64 @lanes.barrier(i32, i64) convergent nomerge nounwind
declare i64 @lanes.masked(i32, i64, i64, i32) convergent nomerge nounwind
declare i64 @lanes.converged(i32, i64, i64, i32) convergent nomerge nounwind
declare { i64, <4 x i32> } @lanes.matrix(i64, i32, <4 x i32>, <4 x i32>, <4 x i32>) convergent nomerge nounwind
declare void @lanes.step(i1, i64) convergent nomerge nounwind

; Whatever still calls the runtime is refused.
define internal ptr @nbgpu.service(ptr %b, i32 %offset) alwaysinline {
  %service = call ptr @lanes.service(i32 %offset)
  ret ptr %service
}

define internal ptr @nbgpu.table(ptr %b, i32 %offset) alwaysinline {
  %table = call ptr @lanes.table(i32 %offset)
  ret ptr %table
}

define internal ptr @nbgpu.shared(ptr %b, i64 %offset) alwaysinline {
  %variable = call ptr @lanes.shared(i64 %offset)
  ret ptr %variable
}

define internal ptr @nbgpu.symbol(ptr %b, i64 %number) alwaysinline {
  %table = call ptr @lanes.table(i32 ${Block.symbols})
  %place = getelementptr ptr, ptr %table, i64 %number
  %variable = load ptr, ptr %place, !invariant.load !{}
  ret ptr %variable
}

define internal i64 @nbgpu.dynamic_size(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %slots = call ptr @lanes.table(i32 ${Block.slots})
  %place = getelementptr i8, ptr %slots, i64 ${Region.size}
  %size = load i64, ptr %place, !invariant.load !{}
  ret i64 %size
}

; Loops. LLVM carries a probe along, and optimises as if it were not there.

define internal void @nbgpu.enter_loop(i64 %outer, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  ret void
}

define internal void @nbgpu.repeat_loop(i64 %outer, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  call void @llvm.pseudoprobe(i64 %where, i64 %outer, i32 0, i64 -1)
  ret void
}

; Faults.

define internal void @nbgpu.fail(i64 %kind, i64 %offset, i64 %length, i64 %size, i64 %id, ptr %t, ptr %b, i64 %where) alwaysinline {
  call void @lanes.fail(i1 true, i64 %offset, i64 %length, i64 %size, i64 %id, i64 %kind, i64 %where)
  ret void
}

define internal void @nbgpu.fail_if(i1 %failed, i64 %kind, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  call void @lanes.fail(i1 %failed, i64 0, i64 0, i64 0, i64 0, i64 %kind, i64 %where)
  ret void
}

define internal void @__nbgpu_index(%nbgpu.bounds %bounds, i64 %index, i64 %lowest, i64 %extent, i64 %axis, i64 %rank, i64 %kind, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %shifted = sub i64 %index, %lowest
  %limit = sub i64 %extent, %lowest
  %outside = icmp uge i64 %shifted, %limit
  %id = extractvalue %nbgpu.bounds %bounds, 2
  %high = shl i64 %rank, 8
  %both = or i64 %high, %axis
  %length = or i64 %both, ${AXIS_FLAG}
  call void @lanes.fail(i1 %outside, i64 %index, i64 %length, i64 %extent, i64 %id, i64 %kind, i64 %where)
  ret void
}

; A thread's own variable is checked as an offset from null: passing on its address would keep it out of registers.
define internal void @nbgpu.check(ptr %pointer, i64 %length, %nbgpu.bounds %bounds, i64 %kind, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %base = extractvalue %nbgpu.bounds %bounds, 0
  %size = extractvalue %nbgpu.bounds %bounds, 1
  %id = extractvalue %nbgpu.bounds %bounds, 2
  %known = call i1 @llvm.is.constant.i64(i64 %id)
  %listed = call i1 @lanes.is_own(i64 %id)
  %own = select i1 %known, i1 %listed, i1 false
  %address = ptrtoint ptr %pointer to i64
  %offset = sub i64 %address, %base
  %from.null = inttoptr i64 %offset to ptr
  %to = select i1 %own, ptr %from.null, ptr %pointer
  %from = select i1 %own, i64 0, i64 %base
  call void @lanes.check(ptr %to, i64 %from, i64 %length, i64 %size, i64 %id, i64 %kind, i64 %where)
  ret void
}

define internal %nbgpu.bounds @nbgpu.search(i64 %address, ptr %t, ptr %b) alwaysinline {
  %base = call i64 @lanes.region(i64 %address, i32 0)
  %size = call i64 @lanes.region(i64 %address, i32 1)
  %id = call i64 @lanes.region(i64 %address, i32 2)
  %with.base = insertvalue %nbgpu.bounds poison, i64 %base, 0
  %with.size = insertvalue %nbgpu.bounds %with.base, i64 %size, 1
  %bounds = insertvalue %nbgpu.bounds %with.size, i64 %id, 2
  ret %nbgpu.bounds %bounds
}

; REGION_STACK is what the runtime makes of such a variable's address.
define internal %nbgpu.bounds @nbgpu.look_up_capture(ptr %pointer, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %size = call i64 @llvm.objectsize.i64.p0(ptr %pointer, i1 true, i1 true, i1 false)
  %address = ptrtoint ptr %pointer to i64
  %known = call %nbgpu.bounds @nbgpu.bounds_of(ptr %pointer, i64 %size, i64 ${RegionId.STACK})
  %found = call %nbgpu.bounds @nbgpu.search(i64 %address, ptr %t, ptr %b)
  %unknown = icmp eq i64 %size, 0
  %bounds = select i1 %unknown, %nbgpu.bounds %found, %nbgpu.bounds %known
  ret %nbgpu.bounds %bounds
}

define internal ptr @nbgpu.enter_local(ptr %node, ptr %variable, i64 %size, i64 %id, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %same = call ptr @lanes.enter(ptr %node, ptr %variable, i64 %size, i64 %id)
  ret ptr %same
}

define internal void @nbgpu.exit_local(ptr %node, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  call void @lanes.exit(ptr %node)
  ret void
}

; The C library.

define internal i32 @nbgpu.print(ptr %format, ptr %kinds, i64 %count, ptr %values, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  call void @lanes.print(ptr %values, ptr %format, ptr %kinds, i64 %count)
  %result = trunc i64 %count to i32
  ret i32 %result
}

define internal ptr @__nbgpu_malloc(i64 %size, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %result = call ptr @lanes.allocate(i64 %size)
  ret ptr %result
}

define internal void @__nbgpu_free(ptr %pointer, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %valid = call i64 @lanes.release(ptr %pointer)
  %failed = icmp eq i64 %valid, 0
  call void @lanes.fail(i1 %failed, i64 0, i64 0, i64 0, i64 0, i64 ${FaultKind.FREE}, i64 %where)
  ret void
}

; Waiting.

define internal i64 @__nbgpu_barrier(i32 %vote, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %result = call i64 @lanes.barrier(i32 %vote, i64 %where)
  ret i64 %result
}

define internal i64 @__nbgpu_masked(i32 %operation, i64 %mask, i64 %value, i32 %lane, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %result = call i64 @lanes.masked(i32 %operation, i64 %mask, i64 %value, i32 %lane)
  ret i64 %result
}

define internal i64 @__nbgpu_converged(i32 %operation, i64 %value, i32 %lane, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %result = call i64 @lanes.converged(i32 %operation, i64 %order, i64 %value, i32 %lane)
  ret i64 %result
}

define internal { i64, <4 x i32> } @nbgpu.matrix(i64 %mask, i32 %operation, <4 x i32> %x, <4 x i32> %y, <4 x i32> %z, ptr %t, ptr %b, i64 %order) alwaysinline {
  %both = call { i64, <4 x i32> } @lanes.matrix(i64 %mask, i32 %operation, <4 x i32> %x, <4 x i32> %y, <4 x i32> %z)
  ret { i64, <4 x i32> } %both
}

define internal void @nbgpu.step(i32 %after_store, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  call void @lanes.step(i1 false, i64 %order)
  ret void
}

define internal void @__nbgpu_pause(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  call void @lanes.step(i1 true, i64 %order)
  ret void
}

; A kernel that may spin is left to threads.
define internal void @nbgpu.poll(i1 %unchanged, ptr %pointer, i64 %value, i32 %yield, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  ret void
}
