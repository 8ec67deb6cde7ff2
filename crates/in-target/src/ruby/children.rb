# frozen_string_literal: true

module Casebook
  # Notices commands that start another Ruby, which may run the same lines unwatched.
  module Children
    INTERPRETER = /\A(j|truffle)?ruby[\d.]*\z/
    # What they run is named in a file.
    SHELLS = /\A(ba|da|k|z)?sh\z/
    MAKEFILES = %w[GNUmakefile makefile Makefile].freeze
    WORD = /[^\s;&|()<>`'"=:{}@]+/
    MAX_SCRIPT_BYTES = 16_384
    MAX_WORDS = 200
    MAX_DEPTH = 2
    MAX_REPORTS = 5
    # With "|COMMAND" for a path, these start a program.
    READERS = %i[read binread readlines foreach write binwrite].freeze

    # The pty extension is loaded later if at all, and nothing else announces a native method.
    module Terminal
      private

      def singleton_method_added(name)
        Children.watch_terminal(self, name) if (name == :spawn || name == :getpty) && Real::NAME.bind_call(self) == 'PTY'
        super
      end
    end

    class << self
      # The block is given the gap that each such command leaves.
      def watch(&report)
        @report = report
        @told = {}
        starters = %i[system spawn exec `]
        { Kernel => starters, Kernel.singleton_class => starters, Process.singleton_class => %i[spawn exec],
          IO.singleton_class => %i[popen] }.each { |owner, names| names.each { |name| wrap(owner, name) } }
        watch_pipes
        @terminal = {}
        %i[spawn getpty].each { |name| watch_terminal(::PTY, name) } if defined?(::PTY)
        Module.prepend(Terminal)
      end

      def watch_terminal(pty, name)
        return if @terminal[name]

        @terminal[name] = true
        [pty, pty.singleton_class].each { |owner| wrap(owner, name) if Real.defines?(owner, name, false) }
      end

      def opening(arguments)
        path = text_of(arguments.first)
        starting([path[1..]]) if path&.start_with?('|')
      rescue StandardError
        nil # The real method has the right complaint.
      end

      # `IO.foreach` sets `$_` for its caller, which is now the wrapper.
      def with_last_line(block)
        set = block.binding.eval('->(line) { $_ = line }')
        proc { |line| block.call(set.call(line)) }
      rescue ArgumentError
        block # It is not written in Ruby.
      end

      def starting(arguments)
        return if @told.size >= MAX_REPORTS

        parts = arguments.flatten
        settings = parts.grep(Hash).reduce({}, :merge)
        texts = parts.filter_map { |part| text_of(part) }
        path = settings['PATH'] || ENV.fetch('PATH', '')
        program = ruby_in(texts + texts.flat_map { |text| text.scan(WORD) }, text_of(settings[:chdir]) || '.', path.b, 0)
        return if !program || @told[program]

        @told[program] = true
        @report.call("a child process was not watched, since it is another Ruby program: #{program}")
      rescue StandardError
        nil # The real method has the right complaint.
      end

      private

      def watch_pipes
        [Kernel, Kernel.singleton_class].each { |owner| wrap(owner, :open, :opening) }
        READERS.each do |name|
          # File inherits these, and starts nothing with them.
          File.singleton_class.define_method(name, IO.singleton_class.instance_method(name))
          wrap(IO.singleton_class, name, :opening)
        end
      end

      # In place, since a module in front would make a program's own `alias` of it call itself.
      def wrap(owner, name, check = :starting)
        real = owner.instance_method(name)
        is_private = owner.private_method_defined?(name)
        owner.remove_method(name)
        owner.define_method(name) do |*arguments, &block|
          Children.public_send(check, arguments)
          block = Children.with_last_line(block) if block && name == :foreach
          real.bind_call(self, *arguments, &block)
        end
        owner.send(:ruby2_keywords, name)
        owner.send(:private, name) if is_private
      end

      def text_of(part)
        return part.b if String === part

        part.to_s.b if defined?(::Pathname) && ::Pathname === part
      end

      # Any word may be a command, as after `env`, `timeout` or `&&`.
      def ruby_in(words, folder, path, depth)
        words = words.uniq.first(MAX_WORDS).reject { |word| word.include?("\0") }
        names = words.map { |word| word[%r{[^/]*\z}] }
        found = names.find { |name| INTERPRETER.match?(name) } and return found

        scripts = []
        words.zip(names) do |word, name|
          file = executable(word, folder, path) or next
          text = head(file)
          return name if text.match?(/\A#!.*ruby/)

          scripts << text if text.match?(/\A#!.*sh\b/) && word.include?('/')
        end
        return if depth == MAX_DEPTH

        named = names.any?(SHELLS) ? words.grep_v(/\.rb\z/) : []
        named += MAKEFILES if names.include?('make')
        scripts += named.map { |word| head(within(folder, word)) }.reject { |text| text.include?("\0") }
        scripts.lazy.filter_map { |text| ruby_in(text.gsub(/^\s*#.*/, '').scan(WORD), folder, path, depth + 1) }.first
      end

      def executable(word, folder, path)
        files = word.include?('/') ? [word] : path.split(':').map { |one| "#{one}/#{word}" }
        files.map { |file| within(folder, file) }.find { |file| Real::IS_FILE.call(file) && Real::IS_EXECUTABLE.call(file) }
      end

      def within(folder, file)
        file.start_with?('/') ? file : "#{folder}/#{file}"
      end

      def head(file)
        (Real::BINREAD.call(file, MAX_SCRIPT_BYTES) if Real::IS_FILE.call(file) && Real::IS_READABLE.call(file)) || ''
      end
    end
  end
end
