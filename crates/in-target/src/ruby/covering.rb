# frozen_string_literal: true

module Casebook
  # Reports which lines each test runs, or a script up to its crash. It uses TracePoints on the user's
  # files, since Ruby's `Coverage` can have only one user, and that may be the program's SimpleCov.
  # A run that is asked for stories follows one that had the lines, and reports only those.
  class Covering
    MAX_FRAMES = 200
    MAX_ERRORS = 100
    ID = BasicObject.instance_method(:__id__)

    # One test, or the whole script. A step is a line of the test itself, or of the script's top level.
    # `errors` has, by the id of each of the latest, how many functions had been called when it was first raised.
    Run = Struct.new(:id, :test, :functions, :step, :is_muted, :is_sent, :errors, :comparison)
    # `lines` has the step in which each first ran.
    Ran = Struct.new(:name, :is_entry, :lines, :last_step, :calls)

    # `watch` is the protocol's `CoverageWatch`.
    def initialize(session, watch)
      @session = session
      @wanted = watch['stories']
      @stories = []
      @runs = {}.compare_by_identity
      @latest = new_run(nil, nil)
      @hooks = [TracePoint.new(:script_compiled) { |trace| compiled(trace.instruction_sequence) unless trace.eval_script }]
      @hooks << TracePoint.new(:raise) { |trace| raised(trace.raised_exception) }
      @hooks.each(&:enable)
    end

    # What runs while the test files load belongs to no test.
    def await_tests
      @latest = nil
    end

    # The block runs the test, and says whether it passed.
    def test(test, id)
      # A test may run others, as those of a plugin for minitest do.
      return yield if @runs[Thread.current]

      begin
        run = @latest = @runs[Thread.current] = new_run(id, test)
        @stories.each(&:reset) if @runs.size == 1
        passed(run) if yield
      ensure
        @runs.delete(Thread.current)
        @latest = nil if @latest.equal?(run)
      end
    end

    def muted
      run = current
      was_muted = run&.is_muted
      run&.is_muted = true
      yield
    ensure
      run&.is_muted = was_muted || run.is_sent
    end

    # `error` says that the two sides differ. The test may yet rescue it.
    def compared(error, *sides)
      current&.comparison = [error, sides.map { |side| Values.new.text(side, 'log')[0, Values::TEXT_CHARS] }]
    end

    def crashed(error)
      failed(error) unless current&.id
    end

    def failed(error)
      run = current
      return if !run || run.is_sent

      run.is_sent = run.is_muted = true
      return tell_stories if @wanted.any?

      frames = @session.faults.origin(error).first(MAX_FRAMES).map do |frame|
        { function: frame.name, file: frame.path, line: frame.line }
      end
      scene = { exception: [Values.type(error), Errors.story(error, is_fatal: true)], failed_test: run.id, frames: frames }
      # What was first called while the error unwound cannot have caused it.
      count = run.errors[ID.bind_call(error)] || run.functions.size
      functions = run.functions.to_a.first(count).map { |function, ran| describe(function, ran) }
      compared = run.comparison.last if run.comparison&.first.equal?(error)
      @session.report(covered: { test: run.id, failure: scene, functions: functions, compared: compared })
    end

    def close
      @hooks.each(&:disable)
    end

    private

    def new_run(id, test)
      Run.new(id, test, {}.compare_by_identity, 0, false, false, {})
    end

    # A thread that a test has started works for the latest test.
    def current
      @runs[Thread.current] || @latest
    end

    def raised(error)
      @stories.each { |story| story.raised(error) }
      run = current or return

      run.errors[ID.bind_call(error)] ||= run.functions.size
      run.errors.shift if run.errors.size > MAX_ERRORS
    end

    def compiled(root)
      path = root.absolute_path
      return unless path && Frames.user?(path) && @session.here?

      @wanted.any? ? follow(root, path) : cover(root, path)
    end

    def cover(root, path)
      functions = Functions.new(root, path)
      main = functions.top if root.label == '<main>'
      # These blocks run for every line and call, so they call as little as they can.
      hook(root, :line) do |trace|
        run = @runs[Thread.current] || @latest
        next if !run || run.is_muted

        line = trace.lineno
        function = functions.owners[line]
        run.functions[main] ||= Ran.new(root.label, true, {}, 0, 1) if main
        ran = run.functions[function] or next
        ran.last_step = run.step += 1 if ran.is_entry
        ran.lines[line] ||= run.step
      end
      %i[call b_call].each { |event| hook_starts(root, event, functions) }
    end

    def hook_starts(root, event, functions)
      starts = functions.starts[event]
      hook(root, event) do |trace|
        function = starts[trace.lineno] or next
        run = @runs[Thread.current] || @latest
        next if !run || run.is_muted

        ran = run.functions[function] ||= begun(function, trace, run)
        ran.last_step = run.step
        ran.calls += 1
      end
    end

    def follow(root, path)
      @wanted.select { |wanted| Real::IDENTICAL.call(wanted['file'], path) }.each do |wanted|
        Functions.new(root, path).methods_at(wanted['first_line']).each do |function|
          story = Story.new(function, wanted['key_line'], wanted['calls'] || 0)
          @stories << story
          hook(function.iseq, :call, :line, :return) { |trace| story.take(trace) if current&.is_muted == false }
        end
      end
    end

    def hook(iseq, *events, &body)
      @hooks << TracePoint.new(*events, &body).tap { |hook| hook.enable(target: iseq) }
    rescue ArgumentError
      nil # It has no such code.
    end

    def begun(function, trace, run)
      method = trace.method_id
      is_in_test = run.id && Real::SAME.bind_call(trace.self, run.test)
      # RSpec's examples and hooks are blocks of no method.
      is_entry = is_in_test && (!method || method == :setup || run.id.end_with?("##{method}"))
      # A method on one line may have no event for that line.
      lines = function.kind == :call ? { trace.lineno => run.step } : {}
      Ran.new(function.name(trace), is_entry, lines, 0, 0)
    end

    def passed(run)
      return if run.is_sent || @wanted.any?

      run.is_sent = run.is_muted = true
      files = run.functions.to_a.group_by { |function, _| function.path }.map do |path, pairs|
        { file: path, lines: pairs.flat_map { |_, ran| ran.lines.to_a } }
      end
      @session.report(covered: { test: run.id, functions: files })
    end

    def describe(function, ran)
      { file: function.path, function: ran.name, first_line: function.iseq.first_lineno, code_lines: function.lines,
        lines: ran.lines.to_a, last_step: ran.last_step, calls: ran.calls, is_entry: ran.is_entry }
    end

    # Tests that run side by side would have mixed theirs.
    def tell_stories
      return if @has_told || @runs.size > 1

      @has_told = true
      @stories.each.with_index(1) { |story, number| story.messages(number).each { |one| @session.report(**one) } }
    end
  end
end
