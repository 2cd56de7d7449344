; The primitives that are the same in both lowerings. threads.ll and lanes.ll each have all the others.
; Most take the hidden arguments last: the thread, its block, the place in the source, and the program order.
; A name in braces after a dollar sign is an offset or a number from abi.py.

%nbgpu.bounds = type ${type.Region}

define internal ptr @nbgpu.arguments(ptr %b) alwaysinline {
  %arguments = call ptr @nbgpu.table(ptr %b, i32 ${Block.arguments})
  ret ptr %arguments
}

define internal void @__nbgpu_assertion_failed(ptr %condition, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %text = ptrtoint ptr %condition to i64
  call void @nbgpu.fail(i64 ${FaultKind.ASSERT}, i64 %text, i64 0, i64 0, i64 0, ptr %t, ptr %b, i64 %where)
  unreachable
}

define internal void @nbgpu.check_stack(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %place = getelementptr i8, ptr %b, i64 ${Block.stack_limit}
  %limit = load ptr, ptr %place
  %stack = call ptr @llvm.stacksave.p0()
  %overflowed = icmp ult ptr %stack, %limit
  call void @nbgpu.fail_if(i1 %overflowed, i64 ${FaultKind.STACK}, ptr %t, ptr %b, i64 %where, i64 %order)
  ret void
}

define internal %nbgpu.bounds @nbgpu.bounds_of(ptr %pointer, i64 %size, i64 %id) alwaysinline {
  %base = ptrtoint ptr %pointer to i64
  %with.base = insertvalue %nbgpu.bounds poison, i64 %base, 0
  %with.size = insertvalue %nbgpu.bounds %with.base, i64 %size, 1
  %bounds = insertvalue %nbgpu.bounds %with.size, i64 %id, 2
  ret %nbgpu.bounds %bounds
}

define internal %nbgpu.bounds @nbgpu.look_up(ptr %pointer, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %address = ptrtoint ptr %pointer to i64
  %bounds = call %nbgpu.bounds @nbgpu.search(i64 %address, ptr %t, ptr %b)
  ret %nbgpu.bounds %bounds
}

define internal void @nbgpu.observe(ptr %pointer, i64 %length, i32 %flags, ptr %value, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.access})
  call void %service(ptr %t, ptr %b, i64 %where, i64 %order, ptr %pointer, i64 %length, i32 %flags, ptr %value)
  ret void
}

define internal void @nbgpu.note(i32 %what, i64 %value, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.note})
  call void %service(ptr %t, ptr %b, i64 %where, i64 %order, i32 %what, i64 %value)
  ret void
}

define internal void @nbgpu.note_if(i1 %holds, i32 %what, i64 %value, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  br i1 %holds, label %tell, label %done
tell:
  call void @nbgpu.note(i32 %what, i64 %value, ptr %t, ptr %b, i64 %where, i64 %order)
  br label %done
done:
  ret void
}

define internal i32 @nbgpu.label(i32 %task, i64 %first, i64 %second, i32 %label, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.label})
  %result = call i32 %service(ptr %t, ptr %b, i64 %where, i32 %task, i64 %first, i64 %second, i32 %label)
  ret i32 %result
}

; Most values have no label, and then this takes no call.
define internal i32 @nbgpu.join(i32 %one, i32 %other, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %lower = call i32 @llvm.umin.i32(i32 %one, i32 %other)
  %is.single = icmp eq i32 %lower, 0
  br i1 %is.single, label %single, label %both
single:
  %either = or i32 %one, %other
  ret i32 %either
both:
  %first = zext i32 %one to i64
  %second = zext i32 %other to i64
  %joined = call i32 @nbgpu.label(i32 ${LabelTask.JOIN}, i64 %first, i64 %second, i32 0, ptr %t, ptr %b, i64 %where, i64 %order)
  ret i32 %joined
}

define internal i64 @__nbgpu_clock(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.clock})
  %result = call i64 %service()
  ret i64 %result
}

define internal void @__nbgpu_tell(i32 %what, i64 %value) alwaysinline {
  ret void
}

; Lanes meet only if their masks are the same, so the upper half of this one tells the place.
define internal <4 x i32> @__nbgpu_matrix(i32 %operation, <4 x i32> %x, <4 x i32> %y, <4 x i32> %z, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %place = shl i64 %order, 32
  %mask = or i64 %place, 4294967295
  %both = call { i64, <4 x i32> } @nbgpu.matrix(i64 %mask, i32 %operation, <4 x i32> %x, <4 x i32> %y, <4 x i32> %z, ptr %t, ptr %b, i64 %order)
  %lanes = extractvalue { i64, <4 x i32> } %both, 0
  %partial = icmp ne i64 %lanes, 4294967295
  call void @nbgpu.fail_if(i1 %partial, i64 ${FaultKind.MATRIX}, ptr %t, ptr %b, i64 %where, i64 %order)
  %results = extractvalue { i64, <4 x i32> } %both, 1
  ret <4 x i32> %results
}

define internal i64 @__nbgpu_shared_start(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %shared = call ptr @nbgpu.shared(ptr %b, i64 0)
  %start = ptrtoint ptr %shared to i64
  ret i64 %start
}

define internal i32 @__nbgpu_space(i64 %address, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %launch = call ptr @nbgpu.table(ptr %b, i32 ${Block.launch})
  %count.place = getelementptr i8, ptr %launch, i64 ${LaunchDescriptor.slot_count}
  %stride.place = getelementptr i8, ptr %launch, i64 ${LaunchDescriptor.slot_stride}
  %count = load i64, ptr %count.place, !invariant.load !{}
  %stride = load i64, ptr %stride.place, !invariant.load !{}
  %shared.size = mul i64 %count, %stride
  %shared = call i64 @__nbgpu_shared_start(ptr %t, ptr %b, i64 %where, i64 %order)
  %into.shared = sub i64 %address, %shared
  %is.shared = icmp ult i64 %into.shared, %shared.size
  %stacks.pointer = call ptr @nbgpu.table(ptr %b, i32 ${Block.stacks})
  %stacks.size.pointer = call ptr @nbgpu.table(ptr %b, i32 ${Block.stacks_size})
  %stacks = ptrtoint ptr %stacks.pointer to i64
  %stacks.size = ptrtoint ptr %stacks.size.pointer to i64
  %into.stacks = sub i64 %address, %stacks
  %is.own = icmp ult i64 %into.stacks, %stacks.size
  %other = select i1 %is.own, i32 2, i32 0
  %space = select i1 %is.shared, i32 1, i32 %other
  ret i32 %space
}

define internal void @__nbgpu_exit(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  call void @nbgpu.fail(i64 ${FaultKind.EXIT}, i64 0, i64 0, i64 0, i64 0, ptr %t, ptr %b, i64 %where)
  unreachable
}

; Groups of several warps, and launches from a kernel. Each of these rules out lanes.

define internal i64 @__nbgpu_tile_barrier(i32 %size, i64 %value, i32 %rank, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.tile_barrier})
  %result = call i64 %service(ptr %t, ptr %b, i64 %where, i32 %size, i64 %value, i32 %rank)
  ret i64 %result
}

define internal void @__nbgpu_grid_barrier(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.grid_barrier})
  call void %service(ptr %t, ptr %b, i64 %where)
  ret void
}

define internal i64 @__nbgpu_is_cooperative(ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %launch = call ptr @nbgpu.table(ptr %b, i32 ${Block.launch})
  %place = getelementptr i8, ptr %launch, i64 ${LaunchDescriptor.is_cooperative}
  %result = load i64, ptr %place, !invariant.load !{}
  ret i64 %result
}

define internal void @__nbgpu_launch(i64 %kernel, ptr %parameters, ptr %request, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.launch_child})
  call void %service(ptr %t, ptr %b, i64 %where, i64 %kernel, ptr %parameters, ptr %request)
  ret void
}

define internal i32 @__nbgpu_swap_error(i32 %error, ptr %t, ptr %b, i64 %where, i64 %order) alwaysinline {
  %service = call ptr @nbgpu.service(ptr %b, i32 ${Services.swap_error})
  %result = call i32 %service(ptr %t, ptr %b, i32 %error)
  ret i32 %result
}
