# frozen_string_literal: true

module Casebook
  # Breakpoints, as hooks on single lines and methods, so that all other code runs at full speed.
  class Breakpoints
    # `place` is a line, or the name of a method. `event` is `:line` or `:call`.
    Point = Struct.new(:id, :place, :event, :condition, :is_bound)

    def initialize(session, wire)
      @session = session
      @wire = wire
      @files = {}
      @functions = []
      @hooks = {}
      @passed = {}
      @last_id = 0
      @loader = TracePoint.new(:script_compiled) { |trace| loaded(trace.instruction_sequence) }
      @loader.enable
    end

    def set_lines(path, wanted)
      path = File.realpath(path) if File.exist?(path)
      places, problem = wanted.empty? ? [] : places_in(path)
      points = wanted.map do |one|
        line, event = places.find { |place, _| place >= one['line'] }
        Point.new(@last_id += 1, line, event, one['condition'])
      end
      @files = @files.merge(path => points.select(&:place))
      roots { |iseq| iseq.absolute_path == path }.each { |root| hook_lines(root) } if points.any?
      points.map { |point| { id: point.id, verified: !!point.place, line: point.place, message: problem } }
    end

    def set_functions(wanted)
      @functions = wanted.map { |one| Point.new(@last_id += 1, one['name'], :call, one['condition']) }
      roots(&:absolute_path).each { |root| hook_functions(root) } if wanted.any?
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
      family.each { |iseq| places[iseq.first_lineno] = :call if method?(iseq) }
      [places.sort]
    rescue SyntaxError, SystemCallError => e
      [[], Values.complaint(e)]
    ensure
      $VERBOSE = verbose
    end

    def method?(iseq)
      Frames.lines(iseq, :call).any?
    end

    # The outermost pieces of loaded code. That of a whole file may have been collected.
    def roots
      all = []
      ObjectSpace.each_iseq { |iseq| all << iseq if yield(iseq) }
      nested = {}.compare_by_identity
      all.each { |iseq| iseq.each_child { |child| nested[child] = true } }
      all.reject { |iseq| nested[iseq] }
    end

    def loaded(root)
      return unless root.absolute_path && @session.here?

      @wire.loaded([root.absolute_path])
      hook_lines(root)
      hook_functions(root) { |point| @wire.event('breakpoint', reason: 'changed', breakpoint: { id: point.id, verified: true }) }
    end

    def hook_lines(root)
      @files[root.absolute_path]&.each do |point|
        family = Frames.family(root)
        if point.event == :call
          family.each { |iseq| hook_call(iseq) if iseq.first_lineno == point.place && method?(iseq) }
        else
          family.each { |iseq| hook_line(iseq, point.place) }
        end
      end
    end

    # A bare name means the user's own methods: libraries have many an `add` too.
    def hook_functions(root)
      return if @functions.empty? || Frames.hidden?(root.path)
      return if @session.tracing && !@session.tracing.covers?(root.absolute_path)

      family = Frames.family(root)
      @functions.each do |point|
        name = point.place.split(/[#.]|::/).last
        next if name == point.place && !Frames.user?(root.absolute_path)

        family.select { |iseq| iseq.base_label == name && method?(iseq) }.each do |iseq|
          hook_call(iseq)
          yield point if block_given? && !point.is_bound
          point.is_bound = true
        end
      end
    end

    # A hook covers nested code too, so that needs none of its own.
    def hook_line(iseq, line)
      return if @hooks[[iseq, line]] || !Frames.lines(iseq).include?(line)

      path = iseq.absolute_path
      hook = TracePoint.new(:line) do |trace|
        next if @passed.delete(Thread.current) || @session.resting?

        @session.hit(at_line(path, trace))
      end
      Frames.family(iseq).each { |one| @hooks[[one, line]] ||= hook }
      hook.enable(target: iseq, target_line: line)
    end

    def hook_call(iseq)
      return @session.tracing.watch(iseq) { |trace| named(iseq, trace).any? } if @session.tracing
      return if @hooks[[iseq, :call]]

      # Ruby decides before the call whether to report the first line, which a step will need.
      Frames.lines(iseq).first(1).each { |line| hook_line(iseq, line) }
      path = iseq.absolute_path
      hook = @hooks[[iseq, :call]] = TracePoint.new(:call) do |trace|
        next if trace.lineno != iseq.first_lineno || @session.resting?

        @session.hit(at_line(path, trace, :call) + holding(named(iseq, trace), trace), is_entering: true)
      end
      hook.enable(target: iseq)
    end

    def named(iseq, trace)
      @functions.select { |point| called?(point.place, iseq, trace) }
    end

    # `Cart#add`, `Cart.add` and `Cart::add` all do, for the defining class or for the receiver's.
    def called?(wanted, iseq, trace)
      return Frames.user?(iseq.absolute_path) if wanted == iseq.base_label

      plain = ->(name) { ".#{name.gsub(/#|::/, '.')}" }
      [trace.defined_class, Values::CLASS.bind_call(trace.self)].any? do |owner|
        plain.call(Frames.qualify(owner, trace.self, iseq.base_label)).end_with?(plain.call(wanted))
      end
    end

    def holding(points, trace)
      points.select { |point| !point.condition || holds?(point.condition, trace.binding) }.map(&:id)
    end

    def holds?(condition, binding)
      binding.eval(condition, '(condition)')
    rescue StandardError, ScriptError, SystemStackError, SystemExit => e
      @wire.event('output', category: 'condition', output: Values.complaint(e))
      true
    end
  end
end
