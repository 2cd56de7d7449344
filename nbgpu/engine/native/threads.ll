; What the primitives expand to when a kernel runs as threads. See common.ll.

define internal ptr @nbgpu.service(ptr %b, i32 %offset) alwaysinline {
  %services = getelementptr i8, ptr %b, i64 ${Block.services}
  %place = getelementptr i8, ptr %services, i32 %offset
  %service = load ptr, ptr %place
  ret ptr %service
}

; The loop over a block's threads. A thread that waits leaves the rest to a loop on another stack.
define internal ptr @nbgpu.next_thread(ptr %b) alwaysinline {
  %unstarted = getelementptr i8, ptr %b, i64 ${Block.unstarted}
  %end.place = getelementptr i8, ptr %b, i64 ${Block.end}
  %t = load ptr, ptr %unstarted
  %end = load ptr, ptr %end.place, !invariant.load !{}
  %done = icmp eq ptr %t, %end
  br i1 %done, label %none, label %some
some:
  %next = getelementptr i8, ptr %t, i64 ${sizeof.Thread}
  store ptr %next, ptr %unstarted
  ret ptr %t
none:
  ret ptr null
}

; Variables.

define internal ptr @nbgpu.table(ptr %b, i32 %offset) alwaysinline {
  %place = getelementptr i8, ptr %b, i32 %offset
  %table = load ptr, ptr %place, !invariant.load !{}
  ret ptr %table
}

define internal ptr @nbgpu.shared(ptr %b, i64 %offset) alwaysinline {
  %place = getelementptr i8, ptr %b, i64 ${Block.shared}
  %shared = load ptr, ptr %place, !invariant.load !{}
  %variable = getelementptr i8, ptr %shared, i64 %offset
  ret ptr %variable
}

define internal ptr @nbgpu.symbol(ptr %b, i64 %number) alwaysinline {
  %table.place = getelementptr i8, ptr %b, i64 ${Block.symbols}
  %table = load ptr, ptr %table.place, !invariant.load !{}
  %place = getelementptr ptr, ptr %table, i64 %number
  %variable = load ptr, ptr %place, !invariant.load !{}
  ret ptr %variable
}

define internal i64 @nbgpu.dynamic_size(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %slots.place = getelementptr i8, ptr %b, i64 ${Block.slots}
  %slots = load ptr, ptr %slots.place, !invariant.load !{}
  %place = getelementptr i8, ptr %slots, i64 ${Region.size}
  %size = load i64, ptr %place, !invariant.load !{}
  ret i64 %size
}

; Loops.

define internal void @nbgpu.enter_loop(i64 %outer, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %progress = call ptr @nbgpu.table(ptr %b, i32 ${Block.progress})
  %where.place = getelementptr i8, ptr %progress, i64 ${Progress.where}
  store volatile i64 %where, ptr %where.place
  %outer.place = getelementptr i8, ptr %progress, i64 ${Progress.outer}
  store volatile i64 %outer, ptr %outer.place
  ret void
}

define internal void @nbgpu.repeat_loop(i64 %outer, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  ret void
}

; Faults.

define internal void @nbgpu.fail(i64 %kind, i64 %offset, i64 %length, i64 %size, i64 %id, ptr %t, ptr %b, i64 %where) cold noinline noreturn nounwind {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.fail})
  call void %service(ptr %t, ptr %b, i64 %where, i64 %kind, i64 %offset, i64 %length, i64 %size, i64 %id)
  unreachable
}

define internal void @nbgpu.fail_if(i1 %failed, i64 %kind, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  br i1 %failed, label %fail, label %pass
fail:
  call void @nbgpu.fail(i64 %kind, i64 0, i64 0, i64 0, i64 0, ptr %t, ptr %b, i64 %where)
  unreachable
pass:
  ret void
}

; Bounds. Only the offset reaches the cold path, so a check on a local variable folds away with the variable.

define internal void @nbgpu.check(ptr %pointer, i64 %length, %nbgpu.bounds %bounds, i64 %kind, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %base = extractvalue %nbgpu.bounds %bounds, 0
  %size = extractvalue %nbgpu.bounds %bounds, 1
  %address = ptrtoint ptr %pointer to i64
  %offset = sub i64 %address, %base
  %last = sub i64 %length, 1
  %limit = call i64 @llvm.usub.sat.i64(i64 %size, i64 %last)
  %inside = icmp ult i64 %offset, %limit
  %empty = icmp eq i64 %length, 0
  %fine = or i1 %inside, %empty
  br i1 %fine, label %pass, label %fail
fail:
  %id = extractvalue %nbgpu.bounds %bounds, 2
  call void @nbgpu.fail(i64 %kind, i64 %offset, i64 %length, i64 %size, i64 %id, ptr %t, ptr %b, i64 %where)
  unreachable
pass:
  ret void
}

; The fault's length holds the rank and the axis, below AXIS_FLAG.
define internal void @__nbgpu_index(%nbgpu.bounds %bounds, i64 %index, i64 %lowest, i64 %extent, i64 %axis, i64 %rank, i64 %kind, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %shifted = sub i64 %index, %lowest
  %limit = sub i64 %extent, %lowest
  %inside = icmp ult i64 %shifted, %limit
  br i1 %inside, label %pass, label %fail
fail:
  %id = extractvalue %nbgpu.bounds %bounds, 2
  %high = shl i64 %rank, 8
  %both = or i64 %high, %axis
  %length = or i64 %both, ${AXIS_FLAG}
  call void @nbgpu.fail(i64 %kind, i64 %index, i64 %length, i64 %extent, i64 %id, ptr %t, ptr %b, i64 %where)
  unreachable
pass:
  ret void
}

; The attributes let LLVM hoist or drop a search; optnone keeps it from learning better from the body.
define internal %nbgpu.bounds @nbgpu.search(i64 %address, ptr %t, ptr %b) noinline optnone nounwind willreturn speculatable memory(inaccessiblemem: read) {
  %result = alloca %nbgpu.bounds
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.look_up})
  call void %service(ptr %t, ptr %b, i64 %address, ptr %result)
  %bounds = load %nbgpu.bounds, ptr %result
  ret %nbgpu.bounds %bounds
}

; For what a lambda has captured. Once the lambda is inlined, LLVM knows the variable and needs no search.
define internal %nbgpu.bounds @nbgpu.look_up_capture(ptr %pointer, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %size = call i64 @llvm.objectsize.i64.p0(ptr %pointer, i1 true, i1 true, i1 false)
  %address = ptrtoint ptr %pointer to i64
  %known = call %nbgpu.bounds @nbgpu.bounds_of(ptr %pointer, i64 %size, i64 %address)
  %found = call %nbgpu.bounds @nbgpu.search(i64 %address, ptr %t, ptr %b)
  %unknown = icmp eq i64 %size, 0
  %bounds = select i1 %unknown, %nbgpu.bounds %found, %nbgpu.bounds %known
  ret %nbgpu.bounds %bounds
}

define internal ptr @nbgpu.enter_local(ptr %node, ptr %variable, i64 %size, i64 %id, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.enter_local})
  %same = call ptr %service(ptr %t, ptr %node, ptr %variable, i64 %size, i64 %id)
  ret ptr %same
}

define internal void @nbgpu.exit_local(ptr %node, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.exit_local})
  call void %service(ptr %t, ptr %node)
  ret void
}

; Waiting.

define internal i64 @__nbgpu_barrier(i32 %vote, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.barrier})
  %result = call i64 %service(ptr %t, ptr %b, i64 %where, i32 %vote)
  ret i64 %result
}

define internal i64 @__nbgpu_masked(i32 %operation, i64 %mask, i64 %value, i32 %lane, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.masked})
  %result = call i64 %service(ptr %t, ptr %b, i64 %order, i32 %operation, i64 %mask, i64 %value, i32 %lane)
  ret i64 %result
}

define internal i64 @__nbgpu_converged(i32 %operation, i64 %value, i32 %lane, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.converged})
  %result = call i64 %service(ptr %t, ptr %b, i64 %order, i32 %operation, i64 %value, i32 %lane)
  ret i64 %result
}

define internal { i64, <4 x i32> } @nbgpu.matrix(i64 %mask, i32 %operation, <4 x i32> %x, <4 x i32> %y, <4 x i32> %z, ptr %t, ptr %b, i64 %order) alwaysinline {
  %words = alloca [3 x <4 x i32>]
  %second = getelementptr <4 x i32>, ptr %words, i64 1
  %third = getelementptr <4 x i32>, ptr %words, i64 2
  store <4 x i32> %x, ptr %words
  store <4 x i32> %y, ptr %second
  store <4 x i32> %z, ptr %third
  %address = ptrtoint ptr %words to i64
  %lanes = call i64 @__nbgpu_masked(i32 ${WarpOperation.MATRIX}, i64 %mask, i64 %address, i32 %operation, ptr %t, ptr %b, i64 0, i64 %order)
  %results = load <4 x i32>, ptr %words
  %with.lanes = insertvalue { i64, <4 x i32> } poison, i64 %lanes, 0
  %both = insertvalue { i64, <4 x i32> } %with.lanes, <4 x i32> %results, 1
  ret { i64, <4 x i32> } %both
}

define internal void @nbgpu.step(i32 %after_store, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.step})
  call void %service(ptr %t, ptr %b, i64 %order, i32 %after_store)
  ret void
}

define internal void @nbgpu.poll(i1 %unchanged, ptr %pointer, i64 %value, i32 %yield, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  br i1 %unchanged, label %note, label %done
note:
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.poll})
  call void %service(ptr %t, ptr %b, i64 %order, ptr %pointer, i64 %value, i32 %yield)
  ret void
done:
  ret void
}

define internal void @__nbgpu_pause(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  call void @nbgpu.poll(i1 true, ptr null, i64 0, i32 0, ptr %t, ptr %b, i64 %where, i64 %order)
  call void @nbgpu.step(i32 0, ptr %t, ptr %b, i64 %where, i64 %order)
  ret void
}

; The C library.

define internal i32 @nbgpu.print(ptr %format, ptr %kinds, i64 %count, ptr %values, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.print})
  %result = call i32 %service(ptr %t, ptr %b, ptr %format, ptr %kinds, i64 %count, ptr %values)
  ret i32 %result
}

define internal ptr @__nbgpu_malloc(i64 %size, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.allocate})
  %result = call ptr %service(ptr %b, i64 %size)
  ret ptr %result
}

define internal void @__nbgpu_free(ptr %pointer, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.release})
  call void %service(ptr %t, ptr %b, i64 %where, ptr %pointer)
  ret void
}
