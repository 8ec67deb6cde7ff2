# frozen_string_literal: true

module Casebook
  # Breakpoints, as hooks on single lines and methods, so that all other code runs at full speed.
  class Breakpoints
    # `place` is a line, or the name of a method. `event` is `:line` or `:call`.
    Point = Struct.new(:id, :place, :event, :condition, :loop, :is_bound)

    def initialize(session, wire)
      @session = session
      @wire = wire
      @files = {}
      @functions = []
      @hooks = {}
      @passed = {}
      @inline = {}
      @unseen_rounds = {}
      @last_id = 0
      @loader = TracePoint.new(:script_compiled) { |trace| loaded(trace.instruction_sequence, trace.eval_script) }
      @loader.enable
    end

    def set_lines(path, wanted)
      path = Real::REALPATH.call(path) if Real::IS_FILE.call(path)
      places, source, loops, problem = wanted.empty? ? [] : places_in(path)
      points = wanted.map do |one|
        start = source ? Statements.start(source, one['line']) : one['line']
        line, event = places.find { |place, _| place >= start }
        Point.new(@last_id += 1, line, event, one['condition'], (loops[line] if event == :line))
      end
      @files = @files.merge(path => points.select(&:place))
      roots { |iseq| iseq.absolute_path == path }.each { |root| hook_lines(root, path) } if points.any?
      points.map { |point| { id: point.id, verified: !!point.place, line: point.place, message: problem } }
    end

    def set_functions(wanted)
      @functions = wanted.map { |one| Point.new(@last_id += 1, one['name'], :call, one['condition']) }
      roots(&:absolute_path).each { |root| hook_functions(root, root.absolute_path) } if wanted.any?
      @functions.map do |point|
        problem = 'no `def` of that name has been loaded' unless point.is_bound
        { id: point.id, verified: !problem, message: problem }
      end
    end

    def none?
      @functions.empty? && @files.values.all?(&:empty?)
    end

    def any?(ids)
      (@files.values.flatten(1) + @functions).any? { |point| ids.include?(point.id) }
    end

    # The ids of the breakpoints that stop the program at this line.
    def at_line(path, trace, event = :line)
      here = @files[path]&.select { |point| point.place == trace.lineno && point.event == event }
      holding(here || [], trace)
    end

    def inline?(iseq, line)
      @inline.key?([iseq, line])
    end

    # What may have run unseen. Only when the program ends have all its methods been defined.
    def gaps
      tracing = @session.tracing
      found = @functions.flat_map do |point|
        next [] if tracing&.file? && point.is_bound

        Names.gaps(point.place, point.is_bound) do |iseq|
          is_watched = tracing ? tracing.watches?(iseq) : @hooks.key?([iseq, :call])
          path = Frames.file_of(iseq)
          # Otherwise a library's method that was not called would pass for a misspelt name.
          locate(point, path, iseq.first_lineno) if is_watched && !Frames.user?(path)
          is_watched
        end
      end
      found << Session::DISABLED unless none? || [@loader, *@hooks.values].all?(&:enabled?)
      found
    end

    # A step has stopped at a line whose own hook has yet to run, and must not stop there again.
    def pass
      thread = Thread.current
      @passed[thread] = true
      TracePoint.new(:line) do |trace|
        @passed.delete(thread)
        trace.disable
      end.enable(target_thread: thread)
    end

    def clear
      @files = {}
      @functions = []
      @loader.disable
    end

    # Until now a removed breakpoint has kept its idle hook: Ruby 3.1 may use a freed one if it is
    # disabled while a thread is stopped at its line.
    def unhook
      @hooks.each_value(&:disable)
    end

    private

    # The file may not be loaded yet. The line of a `def` stands for calls, not for the definition.
    def places_in(path)
      verbose, $VERBOSE = $VERBOSE, nil
      family = Frames.family(RubyVM::InstructionSequence.compile_file(path))
      places = family.flat_map { |iseq| Frames.lines(iseq) }.to_h { |line| [line, :line] }
      family.each { |iseq| places[iseq.first_lineno] = :call if Frames.method?(iseq) }
      source = Statements.read(path)
      [places.sort, source, source ? Statements.loops(source, family) : {}]
    rescue SyntaxError, SystemCallError => e
      [[], nil, {}, Errors.complaint(e)]
    ensure
      $VERBOSE = verbose
    end

    # The outermost pieces of loaded code. That of a whole file may have been collected.
    def roots
      all = []
      ObjectSpace.each_iseq { |iseq| all << iseq if yield(iseq) }
      nested = {}.compare_by_identity
      all.each { |iseq| iseq.each_child { |child| nested[child] = true } }
      all.reject { |iseq| nested[iseq] }
    end

    # `script` is the text, if it came from `eval`.
    def loaded(root, script)
      return if (script && none?) || !@session.here?

      path = Frames.file_of(root) or return
      @wire.loaded([path]) unless script
      # A fragment may claim any file and line, but a rackup file or a DSL is evaluated whole.
      hook_lines(root, path) if @files[path] && (!script || script.b.include?(Real::BINREAD.call(path).strip))
      hook_functions(root, path) do |point|
        @wire.event('breakpoint', reason: 'changed', breakpoint: { id: point.id, verified: true })
      end
    end

    def hook_lines(root, path)
      family = Frames.family(root)
      @files[path]&.each do |point|
        if point.event == :call
          family.each { |iseq| hook_call(iseq) if iseq.first_lineno == point.place && Frames.method?(iseq) }
        else
          family.each { |iseq| hook_line(iseq, point.place, point.loop) }
          family.each { |iseq| hook_line(iseq, point.loop.body) } if point.loop&.body
        end
      end
    end

    def hook_functions(root, path)
      return if @functions.empty? || Frames.hidden?(root.path)
      return if @session.tracing && !@session.tracing.covers?(path)

      family = Frames.family(root)
      @functions.each do |point|
        name = Names.last(point.place)
        next if name == point.place && !meant_by_bare_name?(path)

        family.select { |iseq| iseq.base_label == name && Frames.method?(iseq) }.each do |iseq|
          hook_call(iseq)
          yield point if block_given? && !point.is_bound
          point.is_bound = true
        end
      end
    end

    # A bare name means the user's own methods: libraries have many an `add` too.
    def meant_by_bare_name?(path)
      Frames.user?(path) || @session.tracing&.file?
    end

    # A hook covers nested code too, so that needs none of its own.
    def hook_line(iseq, line, loop = nil)
      return if @hooks[[iseq, line]] || !Frames.lines(iseq).include?(line)

      path = Frames.file_of(iseq)
      hook = TracePoint.new(:line) { |trace| reached(path, trace) unless @session.resting? }
      Frames.family(iseq).each { |one| @hooks[[one, line]] ||= hook }
      hook.enable(target: iseq, target_line: line)
      pass_inline(iseq, line, loop)
    end

    # A block on the line of its statement does not start that again. The rounds of a `for` do.
    def pass_inline(iseq, line, loop)
      inline = Statements.inline(iseq, line)
      body = Statements.for_body(inline) if loop&.is_for && !loop.body
      inline += Statements.inline(inline.delete(body), line) if body
      inline.flat_map { |child| Frames.family(child) }.each { |one| @inline[[one, line]] = true }
      Statements.on_inline(inline, line) { @passed[Thread.current] = :inline }.each { |hook| @hooks[hook] = hook }
    end

    def reached(path, trace)
      passed = @passed.delete(Thread.current)
      return if passed == :inline

      line = trace.lineno
      loops = @files[path]&.select { |point| point.loop && (point.place == line || point.loop.body == line) } || []
      depth = DEBUGGER__.frame_depth if loops.any?
      headers, rounds = loops.partition { |point| point.place == line }
      rounds.select! { |point| new_round?(point, depth) }
      is_repeat = headers.map { |point| repeats_header?(point, depth) }.any?
      return if passed

      rounds.group_by(&:place).each { |header, points| @session.hit(holding(points, trace), trace, line: header) }
      @session.hit(at_line(path, trace), trace) unless is_repeat || (rounds.any? && @session.land(trace))
    end

    # At the first line of a loop's body: whether its header has yet to have a hit for this round.
    def new_round?(point, depth)
      return !rounds_told.delete([point.id, depth]) unless point.loop.has_events

      rounds_told[[point.id, depth]] = false
    end

    # At the header of a loop: whether this is the first test of a loop whose start was a hit just now.
    def repeats_header?(point, depth)
      key = [point.id, depth]
      loop = point.loop
      return rounds_told.delete(key) if loop.has_events && rounds_told.key?(key)

      rounds_told[key] = true if loop.body && (loop.is_first_told || loop.has_events)
      if !loop.body && !loop.is_for && !@unseen_rounds[point.id]
        @unseen_rounds[point.id] = true
        @session.report(gap: "Ruby reports the one-line loop at line #{point.place} only when it begins, and not each round")
      end
      false
    end

    # For this fiber's loops, by breakpoint and depth: whether the coming round has had its hit.
    def rounds_told
      Thread.current[:casebook_loops] ||= {}
    end

    def hook_call(iseq)
      return @session.tracing.watch(iseq) { |trace| named(iseq, trace).any? } if @session.tracing
      return if @hooks[[iseq, :call]]

      # Ruby decides before the call whether to report the first line, which a step will need.
      Frames.lines(iseq).first(1).each { |line| hook_line(iseq, line) }
      path = Frames.file_of(iseq)
      hook = @hooks[[iseq, :call]] = TracePoint.new(:call) do |trace|
        next if trace.lineno != iseq.first_lineno || @session.resting?

        points = named(iseq, trace)
        ids = holding(points, trace)
        points.each { |point| locate(point, path, iseq.first_lineno) if ids.include?(point.id) } unless Frames.user?(path)
        @session.hit(at_line(path, trace, :call) + ids, trace, line: iseq.first_lineno)
      end
      hook.enable(target: iseq)
    end

    # The client shows a library's frame only if a breakpoint is known to be in its file.
    def locate(point, path, line)
      @wire.found(point, path, line) if @session.here?
    end

    def named(iseq, trace)
      @functions.select { |point| called?(point.place, iseq, trace) }
    end

    def called?(wanted, iseq, trace)
      return meant_by_bare_name?(Frames.file_of(iseq)) if wanted == iseq.base_label

      Names.called?(wanted, iseq.base_label, trace.defined_class, trace.self)
    end

    def holding(points, trace)
      points.select { |point| !point.condition || holds?(point.condition, trace.binding) }.map(&:id)
    end

    def holds?(condition, binding)
      binding.eval(condition, '(condition)')
    rescue StandardError, ScriptError, SystemStackError, SystemExit => e
      @wire.event('output', category: 'condition', output: Errors.complaint(e))
      true
    end
  end
end
